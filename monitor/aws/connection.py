"""Connecting to AWS with boto3, and saying in plain words why that failed."""

from typing import Any

from monitor.records.errors import TxmonError

try:
    import boto3
    from botocore import exceptions
    from botocore.config import Config
except ImportError:
    raise TxmonError("AWS needs boto3. Install it with: pip install 'txmon[aws]'") from None

ERRORS = (exceptions.BotoCoreError, exceptions.ClientError, RuntimeError)
CLIENT_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 5}, connect_timeout=5, read_timeout=30
)
EXPIRED = (
    "The AWS credentials have expired. Renew them, as with `aws sso login`, or give txmon an "
    "IAM role, whose credentials renew themselves."
)


def client(service: str, profile: str | None, region: str | None) -> Any:
    session = boto3.Session(profile_name=profile, region_name=region)
    return session.client(service, config=CLIENT_CONFIG)


def check_credentials() -> None:
    """Raises TxmonError unless the environment gives a region and credentials."""
    try:
        session = boto3.Session()
        if not session.region_name:
            raise exceptions.NoRegionError
        if not (credentials := session.get_credentials()):
            raise exceptions.NoCredentialsError
        credentials.get_frozen_credentials()
    except ERRORS as error:
        raise TxmonError(explain(error)) from None


def explain(error: Exception, log_group: str | None = None) -> str:
    where = f" on {log_group}" if log_group else ""
    match error:
        case exceptions.NoRegionError():
            return "No AWS region is set. Set AWS_DEFAULT_REGION, or a cloudwatch source's region."
        case exceptions.NoCredentialsError() | exceptions.PartialCredentialsError():
            return (
                "There are no AWS credentials. Give txmon an IAM role or a profile, or set "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        case exceptions.TokenRetrievalError() | exceptions.SSOError():
            return EXPIRED
        case RuntimeError() if "expired" in str(error):  # botocore has no class for this
            return EXPIRED
        case exceptions.ConnectionError() | exceptions.HTTPClientError():
            return f"Cannot reach AWS ({error}). Check the region, the network and any proxy."
        case exceptions.ClientError(operation_name=operation):
            match error.response.get("Error", {}).get("Code", "").removesuffix("Exception"):
                case "ExpiredToken":
                    return EXPIRED
                case "UnrecognizedClient" | "InvalidSignature":
                    return "AWS refused the credentials. Check the key, its secret and the clock."
                case "AccessDenied" if operation.startswith("AssumeRole"):
                    return f"AWS denied sts:{operation}. Allow it in the role's trust policy."
                case "AccessDenied" | "403":
                    return f"AWS denied logs:{operation}{where}. Allow it in txmon's IAM policy."
                case "Throttling":
                    return (
                        f"AWS is throttling {operation}, and txmon keeps trying. The account "
                        "shares one quota in each region: check what else reads logs there."
                    )
    return f"AWS failed{where}: {error}"
