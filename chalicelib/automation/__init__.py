"""Work with nobody at the keyboard: triggers, messaging, workflows and packages."""
