// Runs on the site's own page: a button that opens the assistant's chat page in a frame.
(({ src, dataset }) => {
  const page = new URL("chat", src);
  if (dataset.identity) page.hash = new URLSearchParams({ identity: dataset.identity });
  const label = dataset.label ?? "Chat with us";

  // A constructed sheet in a shadow root is safe from the site's styles, and needs nothing of its policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial; }
    button, iframe { position: fixed; right: 20px; bottom: 20px; z-index: 2147483000; border: 0; }
    button {
      padding: 13px 20px; border-radius: 99px; background: #0f6b74; color: #fff; box-shadow: 0 4px 16px #0004;
      font: 600 15px/1.3 system-ui, sans-serif; cursor: pointer;
    }
    button:focus-visible { outline: 2px solid #0f6b74; outline-offset: 3px; }
    iframe {
      width: 390px; height: min(640px, 100dvh - 40px); border-radius: 16px; background: Canvas;
      box-shadow: 0 0 0 1px #8884, 0 12px 40px #0004;
    }
    @media (max-width: 480px) { iframe { inset: 0; width: 100%; height: 100%; border-radius: 0; } }
  `);
  const host = document.createElement("skerry-chat");
  const shadow = host.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [sheet];

  const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
  const frame = Object.assign(document.createElement("iframe"), { src: page.href, title: label });
  shadow.append(button);

  function show(open) {
    if (!frame.isConnected) shadow.append(frame);
    [button.hidden, frame.hidden] = [open, !open];
    (open ? frame : button).focus();
  }
  button.addEventListener("click", () => show(true));
  addEventListener("message", ({ source, data }) => {
    if (source && source === frame.contentWindow && data === "skerry:close") show(false);
  });

  if (document.body) document.body.append(host);
  else addEventListener("DOMContentLoaded", () => document.body.append(host));
})(document.currentScript);
