from chalicelib.platform.jobs import Job
from chalicelib.runs.runtime import Delivery
from chalicelib.workers.queue import deliver


class ManualQueue:
    def __init__(self):
        self.bodies = []

    async def send(self, body):
        self.bodies.append(body)

    def take(self, deadline=None):
        return Delivery(Job.model_validate_json(self.bodies.pop(0)), deadline)


async def drain(runtime):
    while runtime.platform.queue.bodies:
        await deliver(runtime, runtime.platform.queue.take())
