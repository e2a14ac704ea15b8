import pytest

from chalicelib.platform.aws.stage_secret import StageSecret
from chalicelib.platform.errors import Invalid, Unavailable
from skerry.infra.variables import names_a_model, read_variables

FILE = '# Keys\nexport OPENAI_API_KEY="sk-${not}#expanded"\n\nSKERRY_READS_PER_MINUTE=7 # few\nEMPTY=\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_env_file_reaches_the_functions_however_it_was_saved(tmp_path, encoding, newline):
    (tmp_path / "env").write_text(FILE, encoding, newline=newline)
    variables = read_variables(tmp_path / "env")
    assert variables == {"OPENAI_API_KEY": "sk-${not}#expanded", "SKERRY_READS_PER_MINUTE": "7"}
    settings = StageSecret.read(StageSecret(variables=variables).revealed()).settings({})
    assert (settings.reads_per_minute, settings.environ) == (7, variables)
    assert names_a_model(variables) and not names_a_model({"SKERRY_READS_PER_MINUTE": "7"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A=1\n\nsk-hush\n", "Line 3"),
        ('KEY="sk-hush\n', "Line 1"),
        ("SKERRY_READS_PER_MINUTE=sk-hush", "SKERRY_READS_PER_MINUTE"),
        ("SKERRY_MODEL=builtin", "local only"),
        ("A=" + "x" * 70_000, "60 KB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_without_quoting_it(tmp_path, text, cause):
    (tmp_path / "env").write_text(text)
    with pytest.raises(Invalid, match=cause) as refusal:
        read_variables(tmp_path / "env")
    assert "hush" not in str(refusal.value)


def test_a_secret_that_lost_its_key_is_not_given_a_new_one():
    with pytest.raises(Unavailable, match="damaged"):
        StageSecret.read('{"api_token": "a", "relay_secret": "b"}')


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"SKERRY_MODEL": "bedrock/global.anthropic.claude-sonnet-5-5"}, True),
        ({"AZURE_OPENAI_API_KEY": "key"}, False),
        ({"AZURE_OPENAI_API_KEY": "key", "SKERRY_MODEL": "azure/mine"}, True),
    ],
)
def test_bedrock_needs_only_a_name_and_azure_a_name_and_a_key(variables, expected):
    assert names_a_model(variables) is expected
