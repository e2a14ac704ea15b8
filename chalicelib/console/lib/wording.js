// The server words its errors for programmers. These are the same facts for someone who is looking at a screen.

const PATTERNS = {
  "^[A-Za-z0-9][A-Za-z0-9_.:@-]*$": "Use only letters, digits and - _ . : @, and start with a letter or digit",
  "^[A-Za-z0-9_-]+$": "Use only letters, digits, _ and -",
  "^[A-Za-z0-9_-]{1,64}$": "Use up to 64 letters, digits, _ and -",
  "^[!-~]+$": "Leave out spaces and accents",
  "^[0-9a-fA-F]{64}$": "Enter 64 hexadecimal digits",
  "\\S": "Fill this in",
};

const ASK = "Ask whoever runs the server to";

const REWORDED = [
  [/^Field required$|^String should have at least 1 character$/, "Fill this in"],
  [/^String should match pattern '(.*)'$/, (_, pattern) => PATTERNS[pattern] ?? "This has a form that is not allowed here"],
  [/^String should have (at \w+ \d+ characters?)$/, "Use $1"],
  [/^Input should be a valid integer.*/, "Enter a whole number"],
  [/^Input should be a valid number.*/, "Enter a number"],
  [/^Input should be greater than or equal to (\S+)$/, "Enter $1 or more"],
  [/^Input should be less than or equal to (\S+)$/, "Enter $1 or less"],
  [/^Input should be greater than (\S+)$/, "Enter more than $1"],
  [/^Input should be less than (\S+)$/, "Enter less than $1"],
  [/^Input should be an object$/, "Enter a JSON object, in { }"],
  [/^Input should be a valid array$/, "Enter a JSON list, in [ ]"],
  [/^Input should be /, "This should be "],
  [/^(?:List|Dictionary) should have at least (\d+) .*/, "Add at least $1"],
  [/^(?:List|Dictionary) should have at most (\d+) .*/, "Keep at most $1"],
  [/^input\.message: an assistant needs .*/, "Write something with the file. An assistant chooses its answer by the text."],
  [/^input\.message is /, "The message is "],
  [/^input\.attachments: List should have at most (\d+) .*/, "Send at most $1 files at a time."],
  [/Choose a model from GET \S+\/models/, "Choose one of the models that the Model field suggests"],
  [/Set a provider's key, such as .* in SKERRY_MODEL\./, "Add a provider's key under Settings, Models."],
  [/name one in SKERRY_MODEL\b/, "choose a default model under Settings, Models"],
  [/^The knowledge base '.*' is not here, and was taken out of knowledgeBaseIds/, "One of its knowledge bases is not here. Choose another under Tools and knowledge"],
  [/^there is no help desk with the id .*/, "This help desk was removed. Choose another"],
  [/^there is no API catalogue with the id .*/, "This API was removed. Choose another"],
  [/^the assistant has no help desk$/, "The assistant has no help desk. Add one under Help desks"],
  [/^credentials belong in `headers`/, "Leave the password out of the URL. It belongs among the headers"],
  [/get one from POST \S+\/rotate-secret/, "get one under Triggers"],
  [/,? with POST \/auth\/[\w-]+\/start/, " under Connectors"],
  [/^this is required, unless the trigger has a graph$/, "Fill this in"],
  [/^a messaging trigger needs this$/, "Choose the adapter that brings the messages"],
  [/give its password as authToken instead/, "put its password under Token"],
  [/^toolTiers names (.*), which is not one of tiers$/, "A tool still has the tier $1. Change that first"],
  [/ Check SKERRY_MODEL\./, " Check the default model under Settings, Models."],
  [/; GET \S+ lists them/, ""],
  // These have no screen, so only whoever runs the server can change them.
  [/The operator can set SKERRY_MAIL_FROM, .*?SKERRY_SES_REGION\./, `${ASK} set up email.`],
  [/the sender, SKERRY_MAIL_FROM, is not set\./, `this server has no sender's address. ${ASK} set one.`],
  [/The operator can set SKERRY_SEARXNG_URL or BRAVE_API_KEY\./, `${ASK} set it up.`],
  [/Check SKERRY_BRAVE_API_KEY\./, `${ASK} check its key for Brave.`],
  [/The operator can list its host:port in SKERRY_EGRESS_ALLOW\./, `${ASK} allow this address.`],
  [/Try again, or raise SKERRY_MODEL_STALL_SECONDS for a slow model\./, `Try again. If the model is only slow, ${ASK.toLowerCase()} allow it more time.`],
  [/an operator who trusts it can set SKERRY_PYTHON_FUNCTIONS=cpython\./, `${ASK.toLowerCase()} allow full Python.`],
  [/Name one in SKERRY_EMBEDDINGS\./, `${ASK} choose one.`],
  [/Use the relay secret, or start it with SKERRY_ALLOW_COMMANDS=1\./, `Sign in with the relay secret, or ${ASK.toLowerCase()} allow commands.`],
];

export const inScreenWords = (message) => REWORDED.reduce((text, rule) => text.replace(...rule), message);
