import json

from tests.support.scripts import output_of

SOURCE = """
    import logging
    from chalicelib.platform.aws.logs import log_to_cloudwatch
    from chalicelib.platform.logs import logging_about, report

    log_to_cloudwatch("skerry-test")
    logging.getLogger("httpx2").info("GET /?token=hush")
    with logging_about(run_id="run_1"):
        report("The run ended.", {"Tokens": 7})
        try:
            int("hush")
        except ValueError:
            logging.getLogger("chalicelib.runs").exception("A fault.")
"""


def test_lines_name_their_run_and_quote_nothing(tmp_path):
    output = output_of(SOURCE, tmp_path)
    ended, metrics, fault = map(json.loads, output.splitlines())
    assert ended["run_id"] == fault["run_id"] == "run_1" and fault["faults"][0]["type"] == "ValueError"
    assert metrics["Tokens"] == [7] and metrics["_aws"]["CloudWatchMetrics"][0]["Namespace"] == "Skerry"
    assert "hush" not in output
