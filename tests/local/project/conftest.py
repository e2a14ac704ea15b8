import pytest

from skerry.local.api_client import ApiClient
from skerry.local.project import applying, pulling
from skerry.local.project.folder import read_project


class Checkout:
    """A project folder, and the commands on it, run in this process against a profile of a real server."""

    def __init__(self, root, client, capsys):
        self.root, self.client, self.capsys = root, client, capsys
        self.environment, self.writes = {}, []

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def remove(self, *names):
        for name in names:
            (self.root / name).unlink()

    def files(self):
        return {str(path.relative_to(self.root)): path.read_text() for path in self.root.rglob("*") if path.is_file()}

    def run(self, command, *arguments, **options):
        def note(request):
            self.writes += [] if request.method == "GET" else [f"{request.method} {request.url.path}"]

        self.writes, api = [], self.client.api
        with ApiClient(base_url=api.base_url, headers=api.headers, timeout=120, event_hooks={"request": [note]}) as own:
            command(own, *arguments, **options)
        printed = self.capsys.readouterr()
        return printed.out + printed.err

    def apply(self, **options):
        return self.run(applying.apply, read_project(self.root, self.environment), **options)

    def pull(self, **options):
        return self.run(pulling.pull, self.root, **options)


@pytest.fixture
def checkout(embedded, tmp_path, capsys):
    return lambda name="project", client=embedded: Checkout(tmp_path / name, client, capsys)


@pytest.fixture
def project(checkout):
    return checkout()


@pytest.fixture
def everything(project):
    """One of each kind, with secrets in each place that takes them."""
    project.environment = {"ORDERS": "secret-orders", "SIGNING": "secret-signing-0123456789", "CRM": "secret-crm"}
    return project.write(
        {
            "agents/shop.yml": """
defaultSettings:
  systemPrompt: {file: shop.md}
  temperature: 1
  knowledgeBaseIds: [policies]
  enabledTools: {double: yes, crm: yes, calculator: no}
  variables: {price: "$${PRICE}", code: "1e3"}
assistant:
  identitySecret: ${SIGNING}
  apiCatalogs:
    - id: orders
      baseUrl: https://orders.example.test
      headers: {Authorization: "Bearer ${ORDERS}"}
""",
            "agents/shop.md": "\ufeffBe brief.\r\nSay ${THIS}.\r\n",
            "knowledge/policies/returns.md": "# Returns\n\nA walrus takes 5 days.\n",
            "knowledge/policies/eu/prices.html": "<h1>Prices</h1><p>An otter is free.</p>",
            "knowledge/policies.yaml": "language: en\ndocuments:\n  returns.md: {metadata: {year: 2026}}",
            "functions/double.yaml": "language: javascript\nsource: return `${input}`\n"
            "inputSchema: {type: object, default: null}",
            "mcp-servers/crm.yaml": "name: CRM\nserverType: local\nenabled: false\ncommand: crm\n"
            "args: [--key, '${CRM}']\nenv:\n  CRM_KEY: ${CRM}",
            "skills/tone.yaml": "prompt: Be kind.\nmodes: [shop]",
            "triggers/daily.yaml": "modeId: shop\nprompt: Report.\nenabled: no\nschedule: {type: daily, time: 8:30}",
            "evals/broken.yaml": "[",
        }
    )
