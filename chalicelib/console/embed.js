// Runs on the site's own page: a button that opens the assistant's chat page in a frame.
(({ src, dataset }) => {
  // A model wrote the translations.
  const TRANSLATIONS = {
    en: { open: "Chat with us", close: "Close chat", loading: "One moment.", blocked: "The chat is not available here." },
    it: { open: "Chatta con noi", close: "Chiudi la chat", loading: "Un momento.", blocked: "La chat non è disponibile qui." },
    es: { open: "Chatea con nosotros", close: "Cerrar el chat", loading: "Un momento.", blocked: "El chat no está disponible aquí." },
    fr: { open: "Discutez avec nous", close: "Fermer le chat", loading: "Un instant.", blocked: "Le chat n'est pas disponible ici." },
    de: { open: "Chatten Sie mit uns", close: "Chat schließen", loading: "Einen Moment.", blocked: "Der Chat ist hier nicht verfügbar." },
    pt: { open: "Fale connosco", close: "Fechar o chat", loading: "Um momento.", blocked: "O chat não está disponível aqui." },
    nl: { open: "Chat met ons", close: "Chat sluiten", loading: "Een ogenblik.", blocked: "De chat is hier niet beschikbaar." },
    ja: { open: "チャットで相談", close: "チャットを閉じる", loading: "少々お待ちください。", blocked: "ここではチャットを利用できません。" },
    zh: { open: "在线咨询", close: "关闭聊天", loading: "请稍候。", blocked: "此处无法使用聊天。" },
  };
  const WORDS = TRANSLATIONS[(dataset.locale || navigator.language).toLowerCase().split(/[-_]/)[0]] ?? TRANSLATIONS.en;

  /** The site's storage keeps the visitor's token when the frame has none of its own. The site may have none either. */
  function withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      return undefined;
    }
  }

  const page = new URL("chat", src);
  const key = `skerry.token ${page}`;
  const [identity, token] = [dataset.identity, withStorage((storage) => storage.getItem(key))];
  if (identity || token) page.hash = new URLSearchParams(identity ? { identity } : { token });
  if (dataset.locale) page.searchParams.set("locale", dataset.locale);
  const label = dataset.label ?? WORDS.open;

  // A constructed sheet in a shadow root is safe from the site's styles, and needs nothing of its policy.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :host { all: initial; }
    :host > * { position: fixed; right: 20px; bottom: 20px; z-index: 2147483000; border: 0; }
    button {
      padding: 13px 20px; border: 0; border-radius: 99px; background: #0f6b74; color: #fff; box-shadow: 0 4px 16px #0004;
      font: 600 15px/1.3 system-ui, sans-serif; cursor: pointer;
      color: oklch(from #0f6b74 clamp(0, (0.58 - l) * 1000, 1) 0 0); /* black on a light colour */
    }
    button:focus-visible { outline: 2px solid #0f6b74; outline-offset: 3px; }
    div {
      padding: 0 20px 16px; border-radius: 16px; background: #fff; color: #222; box-shadow: 0 4px 16px #0004;
      font: 15px/1.3 system-ui, sans-serif;
    }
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
  // A browser that refuses to frame the page says nothing, so this stands in until the page reports that it is ready.
  const [standIn, status] = [document.createElement("div"), document.createElement("p")];
  const closer = Object.assign(document.createElement("button"), { type: "button", textContent: WORDS.close });
  Object.assign(status, { role: "status", textContent: WORDS.loading });
  standIn.hidden = true;
  standIn.append(status, closer);
  shadow.append(button, standIn);
  let ready = false;

  function show(open) {
    if (!frame.isConnected) shadow.append(frame);
    const shown = !open ? button : ready ? frame : standIn;
    for (const part of [button, frame, standIn]) part.hidden = part !== shown;
    (shown === standIn ? closer : shown).focus();
  }
  button.addEventListener("click", () => show(true));
  closer.addEventListener("click", () => show(false));
  standIn.addEventListener("keydown", (event) => event.key === "Escape" && show(false));
  frame.addEventListener("load", () => setTimeout(() => (status.textContent = WORDS.blocked), 500));
  addEventListener("message", ({ source, data }) => {
    if (!source || source !== frame.contentWindow) return;
    if (data === "skerry:close") show(false);
    if (data === "skerry:ready") {
      ready = true;
      if (button.hidden) show(true);
    }
    if (typeof data?.skerryToken === "string") withStorage((storage) => storage.setItem(key, data.skerryToken));
  });

  if (document.body) document.body.append(host);
  else addEventListener("DOMContentLoaded", () => document.body.append(host));
})(document.currentScript);
