"""What every screen must pass: axe-core in both themes, and targets that a finger can hit."""

from functools import cache

from tests.support.npm import npm_install

AXE = "axe-core@4.14.1"
COLOUR_RULES = ["color-contrast", "link-in-text-block"]
"""A theme changes only colours, so the other rules run in one theme."""
SERIOUS_FINDINGS = """async (runOnly) => {
  const { violations } = await axe.run({ ...(runOnly && { runOnly }), resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 120)} ${node.failureSummary}`));
}"""
SMALL_TARGETS = """() => [...document.querySelectorAll("button, select, textarea, input, .button, a.title, nav a")]
  .filter((control) => control.checkVisibility())
  .map((control) => control.closest("label.check") ?? control)
  .filter((target) => Math.min(target.offsetWidth, target.offsetHeight) < 44)
  .map((target) => `${target.offsetWidth}x${target.offsetHeight} ${target.outerHTML.slice(0, 120)}`)"""


@cache
def _axe():
    return (npm_install(AXE) / "node_modules" / "axe-core" / "axe.min.js").read_text()


def assert_accessible(page):
    """Fails on anything that axe calls serious, in the dark theme or the light one. It leaves the page in the light."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {_axe()} }}")
    for theme, rules in [("dark", COLOUR_RULES), ("light", None)]:
        page.emulate_media(color_scheme=theme)
        findings = page.evaluate(SERIOUS_FINDINGS, rules)
        assert not findings, f"In the {theme} theme:\n" + "\n".join(findings)


def assert_touchable(page):
    """For a page that was opened as `PHONE`."""
    small = page.evaluate(SMALL_TARGETS)
    assert not small, "Smaller than 44 px:\n" + "\n".join(small)
