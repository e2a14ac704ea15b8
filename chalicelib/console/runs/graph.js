// A workflow, drawn from left to right.
import { useQuery } from "../lib/address.js";
import { html } from "../lib/dom.js";
import { path } from "../lib/http.js";
import { Notice } from "../lib/ui.js";
import { Output, Section, Status } from "../manage/parts.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [168, 66, 232, 86];

/** The nodes come parents first. Each goes one column after its last parent, as near to their height as it can. */
function layOut(nodes) {
  const depths = new Map();
  for (const node of nodes) depths.set(node.id, Math.max(-1, ...node.dependsOn.map((id) => depths.get(id))) + 1);
  const columns = Object.values(Object.groupBy(nodes, (node) => depths.get(node.id)));
  const rows = Math.max(...columns.map((column) => column.length));
  const places = new Map();
  const pull = ({ dependsOn }) => dependsOn.reduce((sum, id) => sum + places.get(id).y / dependsOn.length, 0);
  columns.forEach((column, depth) => {
    column.sort((one, other) => pull(one) - pull(other));
    const top = (rows - column.length) / 2;
    column.forEach((node, row) => places.set(node.id, { x: depth * ACROSS, y: (top + row) * DOWN }));
  });
  return { places, width: (columns.length - 1) * ACROSS + WIDTH, height: (rows - 1) * DOWN + HEIGHT };
}

function edge(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  const bend = (ACROSS - WIDTH) / 2;
  // A long edge arches, so that it does not seem to end at a node that it passes.
  const arch = to.x - from.x > ACROSS && y1 === y2 ? HEIGHT * 0.9 : 0;
  return `M${x1} ${y1} C${x1 + bend} ${y1 + arch} ${x2 - bend} ${y2 + arch} ${x2} ${y2}`;
}

const NodeDetail = ({ node }) => html`
  <div class="row">
    <h3>${node.id}</h3>
    ${node.dependsOn.length > 0 && html`<span class="muted small">after ${node.dependsOn.join(", ")}</span>`}
    ${node.runId && html`<a class="button small" href=${path`#/runs/${node.runId}`}>Open its run</a>`}
  </div>
  <${Output} label="Prompt" value=${node.prompt} />
  ${node.content && html`<${Output} label="Output" value=${node.content} />`}
  ${node.error && html`<${Notice}>${node.error}<//>`}
`;

export function Graph({ nodes }) {
  const [chosen, setChosen] = useQuery("node");
  const shown = nodes.find((node) => node.id === chosen);
  const { places, width, height } = layOut(nodes);
  const edges = nodes.flatMap((node) => node.dependsOn.map((parent) => [parent, node.id]));
  const box = ({ x, y }) => ({ left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
  return html`<${Section} title="Graph" about="Choose a node to see its prompt and its output.">
    <div class="graph">
      <div>
        <svg width=${width} height=${height} aria-hidden="true">
          ${edges.map(
            (ends) => html`<path d=${edge(...ends.map((id) => places.get(id)))}
              class=${ends.includes(chosen) ? "near" : ""} />`,
          )}
        </svg>
        ${nodes.map(
          (node) => html`<button type="button" key=${node.id} style=${box(places.get(node.id))}
            data-status=${node.status} aria-pressed=${node.id === chosen} onClick=${() => setChosen(node.id)}>
            <b>${node.id}</b>
            <span><${Status} value=${node.status} /> <span class="muted small">${node.agentId}</span></span>
          </button>`,
        )}
      </div>
    </div>
    ${shown && html`<${NodeDetail} node=${shown} />`}
  <//>`;
}
