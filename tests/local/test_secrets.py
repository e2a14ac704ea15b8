import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import Settings
from skerry.local.secrets import load_secrets, stored_secrets
from tests.support.scripts import race

NO_SETTINGS = Settings(api_token=None, relay_secret=None, environ={})


def test_secrets_are_made_once_for_their_owner_alone(tmp_path):
    folder = tmp_path / "data"
    assert stored_secrets(folder) is None
    assert not folder.exists()
    secrets = load_secrets(folder, NO_SETTINGS)
    assert secrets == load_secrets(folder, NO_SETTINGS) == stored_secrets(folder)
    assert secrets != load_secrets(tmp_path / "another", NO_SETTINGS)
    assert [(file.name, file.stat().st_mode & 0o777) for file in folder.iterdir()] == [("secrets.json", 0o600)]


def test_settings_take_precedence_and_are_not_written_down(tmp_path):
    secrets = load_secrets(tmp_path, Settings(api_token="my token", relay_secret="my relay", environ={}))
    assert (secrets.api_token.get_secret_value(), secrets.relay_secret.get_secret_value()) == ("my token", "my relay")
    assert secrets.encryption_key == stored_secrets(tmp_path).encryption_key
    assert "my " not in (tmp_path / "secrets.json").read_text()


def test_processes_that_start_at_once_agree(tmp_path):
    source = """
        from pathlib import Path
        from chalicelib.platform.settings import Settings
        from skerry.local.secrets import load_secrets
        settings = Settings()
        input("ready\\n")
        print(load_secrets(Path("data"), settings).api_token.get_secret_value())
    """
    assert set(race(source, tmp_path, 4)) == {stored_secrets(tmp_path / "data").api_token.get_secret_value()}


def test_a_file_saved_by_a_windows_editor_reads_the_same(tmp_path):
    secrets, file = load_secrets(tmp_path, NO_SETTINGS), tmp_path / "secrets.json"
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert stored_secrets(tmp_path) == secrets


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b'{"api_token": "hush',
        b'{"api_token": "hush", "relay_secret": "hush"}',
        b'{"api_token": "", "relay_secret": "hush", "encryption_key": "hush"}',
    ],
)
def test_a_damaged_file_is_named_and_neither_quoted_nor_replaced(tmp_path, content):
    (tmp_path / "secrets.json").write_bytes(content)
    with pytest.raises(SkerryError, match=r"secrets\.json.*Restore it") as failure:
        load_secrets(tmp_path, NO_SETTINGS)
    assert "hush" not in str(failure.value)
    assert (tmp_path / "secrets.json").read_bytes() == content
