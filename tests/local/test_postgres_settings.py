import pytest

from chalicelib.platform.errors import SkerryError
from chalicelib.platform.settings import read_variables
from skerry.local.postgres.stores import PostgresSettings


@pytest.mark.parametrize("password", ["/private", "12/private", "12#private"])
def test_a_password_that_is_not_encoded_is_refused_and_not_shown(password):
    variables = {"SKERRY_DATABASE_URL": f"postgresql://me:{password}@127.0.0.1/db", "SKERRY_ENCRYPTION_KEY": "k" * 16}
    with pytest.raises(SkerryError, match="percent-encoded") as refusal:
        read_variables(PostgresSettings, variables)
    assert "private" not in str(refusal.value)
