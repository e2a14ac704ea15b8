"""The Chalice app: the API, the queues' workers and the minute tick."""

import os
from importlib import import_module

from chalice.app import CloudWatchEvent, Rate, SQSEvent

from chalicelib.api.application import Application
from chalicelib.api.routes import blueprints
from chalicelib.wiring import on_aws
from chalicelib.workers.invocation import run_invocation
from chalicelib.workers.queue import handle_messages
from chalicelib.workers.tick import handle_tick

if service := os.environ.get("SKERRY_LOG_SERVICE"):
    from chalicelib.platform.aws.logs import log_to_cloudwatch

    log_to_cloudwatch(service)

for module in os.environ.get("SKERRY_IMPORT_AHEAD", "").split():
    import_module(module)

app = Application(on_aws)
for blueprint in blueprints():
    app.register_blueprint(blueprint)


@app.on_sqs_message(queue="skerry", batch_size=1)
def worker(event: SQSEvent) -> None:
    run_invocation(handle_messages(app.runtime, event))


@app.on_sqs_message(queue="skerry-small", batch_size=1)
def small_worker(event: SQSEvent) -> None:
    run_invocation(handle_messages(app.runtime, event))


@app.schedule(Rate(1, unit=Rate.MINUTES))
def tick(event: CloudWatchEvent) -> None:
    run_invocation(handle_tick(app.runtime, event))
