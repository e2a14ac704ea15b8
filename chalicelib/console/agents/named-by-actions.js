// Actions name a help desk or an API by its id.
import { useField, useForm } from "../forms/form.js";
import { IdField } from "../forms/ids.js";
import { html, useLayoutEffect, useState } from "../lib/dom.js";
import { inLanguage } from "../lib/languages.js";

/** Gives { path, flow } for each action of the draft whose field `by` holds `id`. */
function actionsNaming({ flows = [], defaultActions = [] } = {}, by, id) {
  const lists = [
    ...flows.map((flow, index) => [["flows", index, "actions"], flow.actions, inLanguage(flow.name) ?? flow.id]),
    [["defaultActions"], defaultActions, "Otherwise"],
  ];
  return lists.flatMap(([path, actions, flow]) =>
    actions.flatMap((action, index) => (id && action[by] === id ? [{ path: ["assistant", ...path, index, by], flow }] : [])));
}

/** An `IdField` whose changes follow through to the actions that name it in their field `by`. */
export function NamedId({ by, ...rest }) {
  const [{ draft, change }, { value }] = [useForm(), useField("id")];
  // They are found once, because an id that is half typed may be another entry's.
  const [actions] = useState(() => actionsNaming(draft.assistant, by, value));
  useLayoutEffect(() => actions.forEach(({ path }) => change(path, value)), [value]);
  const flows = [...new Set(actions.map(({ flow }) => flow))].join(", ");
  return html`<${IdField} ...${rest} hint=${flows ? `Used by: ${flows}. A new id follows through.` : "Its name in the API."} />`;
}
