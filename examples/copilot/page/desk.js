// The product's own page. It gives the copilot its user's token, the user's session and one tool.
import { startCopilot } from "./copilot.js";

const signedIn = JSON.parse(sessionStorage.getItem("signed-in"));
const rows = document.querySelector("tbody");
let highlighted;

for (const button of document.querySelectorAll("[data-account]")) {
  button.onclick = async () => {
    const reply = await fetch(`/api/sign-in/${button.dataset.account}`, { method: "POST" });
    if (!reply.ok) return alert(await reply.text());
    sessionStorage.setItem("signed-in", await reply.text());
    location.reload();
  };
}

async function showOrders() {
  const reply = await fetch("/api/orders", { headers: { Authorization: `Bearer ${signedIn.session}` } });
  if (!reply.ok) return [];
  const orders = await reply.json();
  rows.replaceChildren();
  for (const order of orders) {
    const row = rows.insertRow();
    if (order.id === highlighted) row.ariaCurrent = "true";
    for (const value of [order.id, order.item, order.total, order.status]) row.insertCell().textContent = value;
  }
  return orders;
}

const highlightOrder = {
  name: "highlight_order",
  description: "Highlights an order in the table that the user sees.",
  inputSchema: { type: "object", properties: { id: { type: "string" } }, required: ["id"] },
  async run({ id }) {
    highlighted = id;
    if (!(await showOrders()).some((order) => order.id === id)) throw new Error("The table has no such order.");
    return "It is highlighted.";
  },
};

if (signedIn && (await showOrders()).length) {
  document.querySelector("caption").textContent = `Orders of the ${signedIn.account}`;
  document.querySelector("main").hidden = false;
  startCopilot(document.querySelector("section"), {
    ...signedIn.copilot,
    secrets: { session: signedIn.session },
    tools: [highlightOrder],
    afterTool: showOrders,
  });
}
