import { html, root, useState } from "../lib/dom.js";
import { checkAndSignIn, whySignedOut } from "../lib/session.js";
import { Button, Notice } from "../lib/ui.js";

const WRONG = "That is not this server's relay secret, nor one of its keys.";
const REFUSALS = {
  key_expired: "That key has expired. Ask an admin for a new one.",
  public_api_disabled: "Only an admin can sign in while the public API is switched off.",
};

export function SignIn() {
  const [refusal, setRefusal] = useState();
  const problem = refusal ?? whySignedOut();
  async function submit(event) {
    event.preventDefault();
    const secret = new FormData(event.target).get("secret").trim();
    if (/[^ -~]/.test(secret)) return setRefusal(WRONG); // a browser would not send it in a header
    try {
      await checkAndSignIn(secret);
    } catch (error) {
      setRefusal(REFUSALS[error.code] ?? (error.status === 401 ? WRONG : error.message));
    }
  }
  return html`<main class="sign-in">
    <form class="card stack" onSubmit=${submit}>
      <img src="${root}/console/icon.svg" alt="" />
      <h1>Sign in to Skerry</h1>
      <p class="muted">Open the link that the server printed when it started, or paste its relay secret or a key of your own.</p>
      <label class="field">Relay secret or key<input name="secret" type="password" required autofocus /></label>
      ${problem && html`<${Notice}>${problem}<//>`}
      <${Button} kind="primary" type="submit">Sign in<//>
    </form>
  </main>`;
}
