// Browsers offer navigator.clipboard only on HTTPS and localhost. Elsewhere, a selection can still be copied.
function copyAsSelection(text) {
  const focused = document.activeElement;
  const holder = Object.assign(document.createElement("textarea"), { value: text, readOnly: true });
  Object.assign(holder.style, { position: "fixed", top: 0, left: 0, opacity: 0 });
  // Nothing outside an open dialog can be selected.
  ([...document.querySelectorAll("dialog:modal")].at(-1) ?? document.body).append(holder);
  holder.focus();
  holder.select();
  const copied = document.execCommand("copy");
  holder.remove();
  focused?.focus();
  if (!copied) throw new Error("The browser refused to copy. Select the text and copy it yourself.");
}

export async function copy(text) {
  if (!navigator.clipboard) return copyAsSelection(text);
  await navigator.clipboard.writeText(text).catch(() => copyAsSelection(text));
}
