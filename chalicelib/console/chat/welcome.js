// A conversation before its first message.
import { useCurrent } from "../lib/changes.js";
import { html, Icon, root } from "../lib/dom.js";
import { inLanguage } from "../lib/languages.js";
import { api } from "../lib/session.js";

const SKILLS_SHOWN = 8;

function Skills({ agent, onPick }) {
  const { data } = useCurrent(["skills"], () => api.get("/v1/skills"));
  if (!data || agent.assistant) return null;
  const skills = data.skills
    .filter((skill) => !skill.modes?.length || skill.modes.includes(agent.id))
    .sort((one, other) => other.isFavorite - one.isFavorite);
  if (!skills.length) {
    return html`<p class="small"><a href="#/skills">Save a prompt as a skill</a> to find it here.</p>`;
  }
  return html`<ul class="offers" aria-label="Skills">
      ${skills.slice(0, SKILLS_SHOWN).map(
        ({ displayName, description, prompt, isFavorite }) => html`<li>
          <button onClick=${() => onPick(prompt)}>
            <strong><${Icon} name=${isFavorite ? "star" : "sparkles"} /><span>${displayName || prompt}</span></strong>
            <span class="muted small">${description || (displayName && prompt)}</span>
          </button>
        </li>`,
      )}
    </ul>
    ${skills.length > SKILLS_SHOWN && html`<a class="small" href="#/skills">All skills</a>`}`;
}

export const Welcome = ({ agent, onPick }) =>
  html`<div class="welcome">
    <img src="${root}/console/icon.svg" alt="" />
    <h2>${agent.branding?.name ?? agent.id}</h2>
    <p class="muted">${inLanguage(agent.assistant?.greeting, [agent.assistant?.defaultLanguage]) ?? agent.branding?.description}</p>
    <${Skills} agent=${agent} onPick=${onPick} />
  </div>`;
