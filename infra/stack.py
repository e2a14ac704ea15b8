"""One CloudFormation stack, changed with its progress in view."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from chalicelib.platform.errors import SkerryError

from .cloudformation import Json

if TYPE_CHECKING:
    from mypy_boto3_cloudformation import CloudFormationClient
    from mypy_boto3_cloudformation.type_defs import StackTypeDef

POLL_SECONDS = 2


def template_body(template: Json) -> str:
    """Compact, because a template may have 51,200 bytes if it is sent in the call, and 1 MB from a bucket."""
    return json.dumps(template, separators=(",", ":"))


@dataclass
class Stack:
    client: CloudFormationClient
    name: str
    say: Callable[[str], None]

    def find(self) -> StackTypeDef | None:
        try:
            found = self.client.describe_stacks(StackName=self.name)["Stacks"][0]
        except ClientError as error:
            if "does not exist" in str(error):  # CloudFormation has one code for every refusal
                return None
            raise
        return None if found["StackStatus"] == "DELETE_COMPLETE" else found

    def outputs(self) -> dict[str, str]:
        found = self.find()
        return {output["OutputKey"]: output["OutputValue"] for output in (found.get("Outputs", []) if found else [])}

    def apply(self, template: Json | str, parameters: Mapping[str, str]) -> dict[str, str]:
        """Creates or updates it from a template or a template's URL in S3, and returns its outputs."""
        found = self.find()
        if found and found["StackStatus"].endswith("IN_PROGRESS"):
            raise SkerryError(f"The stack {self.name} is still changing ({found['StackStatus']}). Try again after.")
        if found and found["StackStatus"] == "ROLLBACK_COMPLETE":  # a failed creation can only be deleted
            self.delete()
            found = None
        request: dict[str, Any] = {
            "StackName": self.name,
            **({"TemplateURL": template} if isinstance(template, str) else {"TemplateBody": template_body(template)}),
            "Parameters": [{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            "Capabilities": ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        }
        if found is None:
            self._follow(self.client.create_stack(**request)["StackId"], set(), "CREATE_COMPLETE")
            return self.outputs()
        seen = self._event_ids()
        try:
            self._follow(self.client.update_stack(**request)["StackId"], seen, "UPDATE_COMPLETE")
        except ClientError as error:
            if "No updates are to be performed" not in str(error):
                raise
            self.say(f"{self.name} is up to date.")
        return self.outputs()

    def delete(self) -> None:
        if found := self.find():
            seen = self._event_ids()
            self.client.delete_stack(StackName=self.name)
            self._follow(found["StackId"], seen, "DELETE_COMPLETE")

    def _event_ids(self) -> set[str]:
        return {event["EventId"] for event in self.client.describe_stack_events(StackName=self.name)["StackEvents"]}

    def _follow(self, stack_id: str, seen: set[str], wanted: str) -> None:
        failures = []
        while True:
            status = self.client.describe_stacks(StackName=stack_id)["Stacks"][0]["StackStatus"]
            for event in reversed(self.client.describe_stack_events(StackName=stack_id)["StackEvents"]):
                if event["EventId"] not in seen:
                    seen.add(event["EventId"])
                    line = f"{event['LogicalResourceId']}: {event['ResourceStatus']}"
                    self.say(f"  {line}")
                    if "FAILED" in line or "ROLLBACK_IN" in line:
                        failures.append(f"{line}: {event.get('ResourceStatusReason')}")
            if status == wanted:
                return
            if not status.endswith("IN_PROGRESS"):
                raise SkerryError(" ".join([f"The stack {self.name} ended as {status}.", *failures[:1]]))
            time.sleep(POLL_SECONDS)
