from tests.e2e.manage.conftest import page  # noqa: F401
