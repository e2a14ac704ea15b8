// Exporting an agent to a file, and importing one. The owner chooses what goes with it.
import { Check, Choices, Fields, Text } from "../forms/fields.js";
import { FormDialog } from "../forms/form.js";
import { IdField, idFrom } from "../forms/ids.js";
import { agentName } from "../forms/pickers.js";
import { errorInWords } from "../forms/problems.js";
import { onward } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { saveAs } from "../lib/files.js";
import { pretty } from "../lib/format.js";
import { path } from "../lib/http.js";
import { api } from "../lib/session.js";
import { Consequences, toast } from "../lib/ui.js";
import { inScreenWords } from "../lib/wording.js";
import { Warnings } from "../manage/parts.js";
import { borrowedBy, contentsOf, secretsOf, skillName } from "./contents.js";

const placesOf = (list = [], wanted = () => true) => list.flatMap((each, index) => (wanted(each) ? [String(index)] : []));
const chosen = (list = [], places = []) => list.filter((_, index) => places.includes(String(index)));

/** A form's first value. Skills that are for all agents go only if they are chosen. */
const proposedParts = ({ skills, triggerTemplates }) => ({
  skills: placesOf(skills, (skill) => skill.origin !== "shared"),
  triggers: placesOf(triggerTemplates),
});

const withParts = (contents, draft) => ({
  ...contents,
  skills: chosen(contents.skills, draft.skills).map(({ origin, ...skill }) => skill),
  triggerTemplates: chosen(contents.triggerTemplates, draft.triggers),
});

function Parts({ contents: { skills = [], triggerTemplates: triggers = [] } }) {
  const options = (list, title) => list.map((each, index) => [String(index), title(each)]);
  const skillTitle = (skill) => skillName(skill) + (skill.origin === "shared" ? " (for all agents)" : "");
  return html`
    ${skills.length > 0 && html`<${Choices} name="skills" label="Skills" options=${options(skills, skillTitle)} />`}
    ${triggers.length > 0 && html`<${Choices} name="triggers" label="Triggers" hint="They arrive switched off."
      options=${options(triggers, (trigger) => trigger.name)} />`}
  `;
}

function ExportDialog({ agent, contents, borrowed, onClose }) {
  const save = (draft) => saveAs(`${agent.id}.agent.json`, pretty(withParts(contents, draft)));
  return html`<${FormDialog} title="Export ${agentName(agent)}" verb="Export" transient value=${proposedParts(contents)}
    onSave=${save} onClose=${onClose}>
    <p>The file holds the agent as it was last saved. Its prompts, variables and URLs are in it as you wrote them.</p>
    <${Parts} contents=${contents} />
    <${Consequences} lists=${{ "Not in the file": [...borrowed, ...secretsOf(agent), "Its threads"] }} />
  <//>`;
}

export async function startExport(agent, open) {
  const [contents, borrowed] = await Promise.all([contentsOf(agent.id), borrowedBy(agent)]);
  open(ExportDialog, { agent, contents, borrowed });
}

/** The server names a secret by its path, and `secretsOf` by what it is for. */
const lacking = (warnings) => warnings.filter((warning) => !warning.startsWith("The credential ")).map(inScreenWords);

function ImportDialog({ contents, warnings, taken, open, onClose }) {
  const { agent } = contents;
  const name = agent.branding?.name ?? agent.id;
  const proposed = taken.includes(agent.id) ? idFrom(name, "agent", taken) : undefined;
  async function save(draft) {
    const assistant = agent.assistant && { ...agent.assistant, public: Boolean(draft.public) };
    const named = { ...agent, id: draft.id, branding: { ...agent.branding, name: draft.name }, assistant };
    const go = onward();
    const made = await api.post("/v1/agents/import", { package: { ...withParts(contents, draft), agent: named } })
      .catch((error) => {
        for (const problem of error.details) problem.path = problem.path.replace(/^package\.agent\.(branding\.)?/, "");
        throw error;
      });
    const title = `${agentName(made.agent)} is imported`;
    if (draft.public && !made.agent.assistant.public) return open(Warnings, { title, warnings: lacking(made.warnings) });
    go(path`#/agents/${made.agent.id}`);
    toast(`${title}.`);
  }
  return html`<${FormDialog} title="Import an agent" verb="Import" wide transient onSave=${save} onClose=${onClose}
    value=${{ id: proposed ?? agent.id, name, ...proposedParts(contents) }}>
    <${Fields}>
      <${Text} name="name" label="Name" />
      <${IdField} noun="agent" taken=${taken} proposed=${proposed}
        hint=${proposed ? `Another agent has the id ${agent.id}, and stays as it is.` : "Its name in the API."} />
    <//>
    <${Parts} contents=${contents} />
    ${agent.assistant?.public && html`<${Check} name="public" label="Make it public at once"
      hint="It was public where it came from. You can also do this later, under Public access." />`}
    <${Consequences} lists=${{ "Secrets to give again": secretsOf(agent), "Before you use it": lacking(warnings) }} />
  <//>`;
}

async function packageIn(file) {
  const saved = await new Response(file).json().catch(() => undefined);
  const contents = saved?.package ?? saved;
  if (!contents?.agent) throw new Error("It is not a file that Export made.");
  return contents;
}

export async function startImport(file, taken, open) {
  try {
    const contents = await packageIn(file);
    const { warnings } = await api.post("/v1/agents/import/preview", { package: contents });
    open(ImportDialog, { contents, warnings, taken, open });
  } catch (error) {
    toast(`${file.name} was not imported. ${errorInWords(error)}`, "error");
  }
}
