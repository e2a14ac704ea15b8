import pytest

from chalicelib.platform.errors import SkerryError
from skerry.local.secrets import load_secrets, stored_secrets
from tests.support.scripts import race


def test_secrets_are_made_once_for_their_owner_alone(tmp_path):
    folder = tmp_path / "data"
    assert stored_secrets(folder) is None
    assert not folder.exists()
    secrets = load_secrets(folder)
    assert secrets == load_secrets(folder) == stored_secrets(folder)
    assert secrets != load_secrets(tmp_path / "another")
    assert [(file.name, file.stat().st_mode & 0o777) for file in folder.iterdir()] == [("secrets.json", 0o600)]


def test_processes_that_start_at_once_agree(tmp_path):
    source = """
        from pathlib import Path
        from skerry.local.secrets import load_secrets
        input("ready\\n")
        print(load_secrets(Path("data")).api_token.get_secret_value())
    """
    assert set(race(source, tmp_path, 4)) == {stored_secrets(tmp_path / "data").api_token.get_secret_value()}


def test_a_file_saved_by_a_windows_editor_reads_the_same(tmp_path):
    secrets, file = load_secrets(tmp_path), tmp_path / "secrets.json"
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
        load_secrets(tmp_path)
    assert "hush" not in str(failure.value)
    assert (tmp_path / "secrets.json").read_bytes() == content
