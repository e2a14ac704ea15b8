import re
import subprocess

from tests.support.environment import clean_environment, free_port
from tests.support.server import SKERRY


def findings(result):
    return {
        topic.strip(): (state, text) for state, topic, text in re.findall(r"(?m)^(\w+) +(\S.{17}) (.*)", result.stdout)
    }


def doctor(home, **variables):
    env = clean_environment(home, SKERRY_URL=f"http://127.0.0.1:{free_port()}", **variables)
    return subprocess.run([SKERRY, "doctor"], env=env, capture_output=True, text=True)


def test_a_running_server_is_found_sound_and_no_key_is_shown(shared_servers):
    result = shared_servers("embedded").cli("doctor")
    found = findings(result)
    assert result.returncode == 0 and "test-key" not in result.stdout
    assert [found[topic][0] for topic in ("Server", "Data", "Anthropic", "Email")] == ["ok", "ok", "ok", "off"]


def test_each_fault_names_its_fix_and_no_data_folder_is_made(model, tmp_path):
    variables = {
        "SKERRY_OPENAI_BASE_URL": model.url("openai"),
        "OPENAI_API_KEY": "wrong",
        "SKERRY_SMTP_HOST": "localhost",
    }
    result = doctor(tmp_path, **variables)
    wrong = {topic: text for topic, (state, text) in findings(result).items() if state == "wrong"}
    assert result.returncode == 1 and wrong.keys() == {"OpenAI", "Email"}
    assert "OPENAI_API_KEY" in wrong["OpenAI"] and "SKERRY_MAIL_FROM" in wrong["Email"]
    assert not (tmp_path / ".skerry").exists()


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / ".skerry").mkdir()
    (tmp_path / ".skerry/skerry.db").write_text("not a database")
    assert "skerry restore" in findings(doctor(tmp_path))["Data"][1]
