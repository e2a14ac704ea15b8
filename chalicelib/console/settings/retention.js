import { Numeric } from "../forms/fields.js";
import { Form, saveButtons } from "../forms/form.js";
import { html } from "../lib/dom.js";
import { confirmed } from "../lib/ui.js";
import { Section } from "../manage/parts.js";

export function Retention({ settings, change }) {
  async function save({ retentionDays: days }, patch, before) {
    const erasesMore = days > 0 && days < (before.retentionDays ?? Infinity);
    const consequence = `Within a minute, threads that have been idle for over ${days} days are erased for good, in every profile.`;
    if (erasesMore && !(await confirmed("Erase old threads?", consequence, "Erase"))) throw new Error("Nothing was saved.");
    return change(patch);
  }
  return html`<${Form} value=${settings} onSave=${save} footer=${saveButtons}>
    <${Section} title="Retention"
      about="Idle threads are erased with their runs and files. Protected threads, memories and knowledge stay.">
      <${Numeric} name="retentionDays" label="Days to keep an idle thread" hint="Leave it empty to keep them all." />
    <//>
  <//>`;
}
