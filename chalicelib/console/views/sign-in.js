import { html, root, useState } from "../lib/dom.js";
import { checkAndSignIn, whySignedOut } from "../lib/session.js";
import { Button, Notice } from "../lib/ui.js";

const WRONG = "That is not this server's relay secret.";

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
      setRefusal(error.status === 401 ? WRONG : error.message);
    }
  }
  return html`<main class="sign-in">
    <form class="card stack" onSubmit=${submit}>
      <img src="${root}/console/icon.svg" alt="" />
      <h1>Sign in to Skerry</h1>
      <p class="muted">Open the link that the server printed when it started, or paste its relay secret.</p>
      <label class="field">Relay secret<input name="secret" type="password" required autofocus /></label>
      ${problem && html`<${Notice}>${problem}<//>`}
      <${Button} kind="primary" type="submit">Sign in<//>
    </form>
  </main>`;
}
