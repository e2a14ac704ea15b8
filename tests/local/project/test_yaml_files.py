import pytest

from chalicelib.platform.errors import Invalid
from chalicelib.resources.agents import NewAgent
from skerry.local.project.yaml_files import read_yaml

CLEAN = "id: shop\ndefaultSettings:\n  systemPrompt: |\n    Sé breve.\n    Be kind.\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(content):
        (tmp_path / "a.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_yaml((tmp_path / "a.yaml").relative_to(tmp_path), NewAgent)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_as_a_clean_one(read, encoding):
    agent = read(CLEAN.replace("\n", "\r\n").encode(encoding))
    assert agent.default_settings.system_prompt == "Sé breve.\nBe kind.\n"


def test_an_unquoted_word_is_read_as_its_field_needs(read):
    agent = read(
        "id: 404\nbranding: {name: no, description: 1.10}\nsettingLevels:\n"
        "defaultSettings: {memory: no, variables: {day: 2026-01-02, at: 12:30, zip: 0123, land: NO, n: 1_000}}\n"
        "assistant: {defaultActions: [{type: message, text: 42}]}"
    )
    assert (agent.id, agent.branding.name, agent.branding.description) == ("404", "no", "1.10")
    assert agent.default_settings.memory is False
    assert list(agent.default_settings.variables.values()) == ["2026-01-02", "12:30", "0123", "NO", 1000]
    assert agent.assistant.default_actions[0].text == "42"


def test_a_merge_key_gives_way_to_the_fields_beside_it(read):
    agent = read("id: a\nsettingLevels: &x {name: A, description: B}\nbranding: {<<: *x, name: C}")
    assert agent.branding.to_json() == {"name": "C", "description": "B"}


@pytest.mark.parametrize(
    ("content", "report"),
    [
        (CLEAN + "  temprature: 1", "6: defaultSettings.temprature: There is no such field. Did you mean temperature?"),
        (CLEAN + "  max_steps: 1", "6: defaultSettings.max_steps: There is no such field. Did you mean maxSteps?"),
        (CLEAN + "model: a/b", "6: model: There is no such field. It belongs at another level."),
        (CLEAN + "id: other", "6: id is given twice. The first is on line 1."),
        (CLEAN + "  temperature: 3", "6: defaultSettings.temperature: Input should be less than or equal to 2"),
        ("id: a\nassistant:\n  faqs:\n    - {id: a, question: b}", "4: assistant.faqs.0.answer: Field required"),
        (
            "id: a\nassistant:\n  defaultActions:\n    - type: escalate\n      txt: b",
            "5: assistant.defaultActions.0.txt: There is no such field. Did you mean text?",
        ),
        ("id: a\n\tbranding: b", "2: This is not valid YAML"),
        ("id: a\nbranding:\n  name: {{shop}}", "3: Put quotes around text that starts with `{{`."),
        (CLEAN.encode("cp1252"), "4: This is not UTF-8 text"),
        ("", "1: The file must hold fields"),
        ("- a", "1: The file must hold fields"),
        ("id: &a [*a]", "1: It is nested too deeply"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, content, report):
    with pytest.raises(Invalid) as raised:
        read(content)
    assert str(raised.value).startswith(f"a.yaml:{report}")


def test_every_mistake_is_named_at_once(read):
    with pytest.raises(Invalid) as raised:
        read("id: a\nid: b\nbrandng: {}\nuserApprovals: maybe")
    assert sorted(line.split(":")[1] for line in str(raised.value).splitlines()) == ["2", "3", "4"]
