"""The `send_email` tool."""

from pydantic import Field, JsonValue

from chalicelib.resources.base import CamelModel
from chalicelib.tools.decorator import tool
from chalicelib.tools.mail import send_mail
from chalicelib.tools.tool import ToolContext


class Email(CamelModel):
    to: str | list[str] = Field(description="One address, or a list of them.")
    subject: str = Field(max_length=900)
    body: str = Field(description="Plain text.")
    reply_to: str | None = Field(None, description="The address that answers should go to.")


@tool(
    display_name="Send email",
    category="communication",
    timeout_seconds=120,
    risk_tier="high",
    risk_explanation="A sent email cannot be taken back, and it may go to anyone.",
    requires_approval=True,
    input_model=Email,
)
async def send_email(context: ToolContext, given: Email) -> JsonValue:
    """Sends a plain-text email from this server's own address."""
    to = [given.to] if isinstance(given.to, str) else given.to
    message_id = await send_mail(
        context.scope.platform, to=to, subject=given.subject, body=given.body, reply_to=given.reply_to
    )
    return {"sent": True, "messageId": message_id}
