"""The Chalice app: the API, the queue's worker and the minute tick."""

from chalice.app import CloudWatchEvent, Rate, SQSEvent

from chalicelib.api.application import Application
from chalicelib.api.routes import blueprints
from chalicelib.platform.eventloop import drive
from chalicelib.wiring import on_aws
from chalicelib.workers.queue import handle_messages
from chalicelib.workers.tick import handle_tick

app = Application(on_aws)
for blueprint in blueprints():
    app.register_blueprint(blueprint)


@app.on_sqs_message(queue="skerry", batch_size=1)
def worker(event: SQSEvent) -> None:
    drive(handle_messages(app.runtime, event))


@app.schedule(Rate(1, unit=Rate.MINUTES))
def tick(event: CloudWatchEvent) -> None:
    drive(handle_tick(app.runtime, event))
