"""Web sites that a knowledge base follows."""
