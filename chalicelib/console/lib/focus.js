// An action often removes, hides or disables the control that was pressed, and a browser then forgets where the user was.

const isUsable = (element) => element.isConnected && !element.disabled && element.checkVisibility();

/** Moves a focus that was lost to the nearest part around it that is still there, so that Tab goes on from there. */
export function keepFocus() {
  let trail = [];
  addEventListener("focusin", (event) => (trail = event.composedPath().filter((each) => each instanceof Element)));
  // A click on plain text takes the focus away on purpose.
  addEventListener("pointerdown", ({ target }) => trail[0]?.contains(target) || (trail = []));

  function rescue() {
    const [holder, ...around] = trail;
    if (!holder || isUsable(holder) || ![document.body, holder].includes(document.activeElement)) return;
    const main = document.querySelector("main");
    const heir = around.find((part) => isUsable(part) && part.closest("main, dialog")) ?? main;
    if (heir && !heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir?.focus({ preventScroll: true });
  }
  // Two frames leave time for a part that moves the focus itself, as a closing dialog does.
  const soon = () => trail[0] && requestAnimationFrame(() => requestAnimationFrame(rescue));
  new MutationObserver(soon).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled", "class"] });
}
