"""Settings, all read from the environment. docs/operating.md lists them."""

import os
import shutil
import sysconfig
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import environ
import platformdirs
from csp.constants import NONE, SELF

from captioning.ml.encoders.names import SIGLIP2, SMOLVLM
from moco_common.errors import MocoError
from moco_site import APPS, data_folder
from moco_site.sso.grants import read_grants

env = environ.Env()


def whole_number(name: str, default: int) -> int:
    text = env.str(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise MocoError(f"{name} must be a whole number from 1 up, not {text!r}.")
    return int(text)


def listed(name: str) -> list[str]:
    return [item.strip() for item in env.str(name, "").split(",") if item.strip()]


def address(name: str, *schemes: str) -> str:
    """Return the URL in a variable, or "". An error does not quote it, since it may hold a password."""
    if url := env.str(name, ""):
        if not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise MocoError(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}.")
        try:
            _ = urlsplit(url).port
        except ValueError:
            raise MocoError(
                f"{name} has no valid host and port. In a password, write / as %2F, # as %23 and ? as %3F."
            ) from None
    return url


MOCO_DATA_DIR = data_folder.prepare(
    Path(env.str("MOCO_DATA_DIR", "") or platformdirs.user_data_dir("moco-studio"))
)
MOCO_DEVICE = env.str("MOCO_DEVICE", "")
# On a GPU, torch would compile some kernels with Triton, which needs a C compiler and Python's headers.
if not (shutil.which("cc") and Path(sysconfig.get_path("include"), "Python.h").exists()):
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
MOCO_IMPORT_ROOTS = [Path(root).expanduser().resolve() for root in listed("MOCO_IMPORT_ROOTS")]
MOCO_WEB_PROCESSES = whole_number("MOCO_WEB_PROCESSES", 2)

# The pretrained models that suggestions start from. "off" does without one.
MOCO_VLM, MOCO_IMAGE_TEXT_MODEL = (
    "" if (name := env.str(setting, "").strip() or default) == "off" else name
    for setting, default in (("MOCO_VLM", SMOLVLM), ("MOCO_IMAGE_TEXT_MODEL", SIGLIP2))
)

MOCO_JAVA = env.str("MOCO_JAVA", "") or "java"
MOCO_SPICE_JAVA = env.str("MOCO_SPICE_JAVA", "") or MOCO_JAVA
MOCO_SPICE_JARS = Path(env.str("MOCO_SPICE_JARS", "") or MOCO_DATA_DIR / "spice")
MOCO_SCORER_TIME_LIMIT = whole_number("MOCO_SCORER_TIME_LIMIT", 900)
MOCO_ENDPOINT_TIME_LIMIT = whole_number("MOCO_ENDPOINT_TIME_LIMIT", 120)
MOCO_WIKIPEDIA_API = env.str("MOCO_WIKIPEDIA_API", "") or "https://en.wikipedia.org/w/api.php"

MOCO_MAX_IMAGE_BYTES = whole_number("MOCO_MAX_IMAGE_BYTES", 200 * 1000**2)
MOCO_MAX_IMAGE_PIXELS = whole_number("MOCO_MAX_IMAGE_PIXELS", 150_000_000)
MOCO_MAX_CAPTION_LENGTH = whole_number("MOCO_MAX_CAPTION_LENGTH", 2000)
MOCO_MAX_ANNOTATION_BYTES = whole_number("MOCO_MAX_ANNOTATION_BYTES", 2 * 1000**3)
MOCO_MAX_ANNOTATION_DEPTH = whole_number("MOCO_MAX_ANNOTATION_DEPTH", 64)
MOCO_MAX_ARCHIVE_BYTES = whole_number("MOCO_MAX_ARCHIVE_BYTES", 50 * 1000**3)
MOCO_MAX_ARCHIVE_ENTRIES = whole_number("MOCO_MAX_ARCHIVE_ENTRIES", 1_000_000)
MOCO_MAX_OPEN_CLAIMS = whole_number("MOCO_MAX_OPEN_CLAIMS", 10)

MOCO_HEARTBEAT_SECONDS = whole_number("MOCO_HEARTBEAT_SECONDS", 5)
MOCO_WORKER_SILENCE_SECONDS = whole_number("MOCO_WORKER_SILENCE_SECONDS", 90)
if MOCO_WORKER_SILENCE_SECONDS <= MOCO_HEARTBEAT_SECONDS:
    raise MocoError("MOCO_WORKER_SILENCE_SECONDS must be more than MOCO_HEARTBEAT_SECONDS.")

DEBUG = False
SECRET_KEY = env.str("MOCO_SECRET_KEY", "") or data_folder.secret_key(MOCO_DATA_DIR)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *listed("MOCO_ALLOWED_HOSTS")]
ROOT_URLCONF = "moco_site.urls"
TIME_ZONE = env.str("MOCO_TIME_ZONE", "") or "UTC"
try:
    ZoneInfo(TIME_ZONE)
except (KeyError, ValueError, OSError):
    raise MocoError(f"MOCO_TIME_ZONE must be a name such as Europe/Paris, not {TIME_ZONE!r}.") from None
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    *APPS,
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "moco_site.middleware.people_first",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "moco_site.middleware.SignInRequired",
    "moco_site.middleware.WithoutNul",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "moco_site.repeated_forms.RepeatedFormMiddleware",
    "moco_site.middleware.ErrorMessageMiddleware",
    "axes.middleware.AxesMiddleware",
]

# A wheel carries templates/ and static/ inside this package, where Django finds them by itself.
package = Path(__file__).parent
checkout = [] if (package / "templates").is_dir() else [package.parent]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [root / "templates" for root in checkout],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "datasets.core.permissions.dataset_context",
                "moco_site.server.packages.installation_context",
            ],
            "builtins": ["django.templatetags.static", "django.contrib.humanize.templatetags.humanize"],
        },
    }
]
FORM_RENDERER = "moco_site.views.FormRenderer"

database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if address("DATABASE_URL", "postgres", "postgresql", "sqlite")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": MOCO_DATA_DIR / "moco.sqlite3"}
)
if database.get("ENGINE") == "django.db.backends.sqlite3":
    database["OPTIONS"] = {
        # A deferred transaction that turns into a write fails at once instead of waiting for the lock.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000",
    }
DATABASES = {"default": {**database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}

MOCO_FILES = env.str("MOCO_FILES", "") or str(MOCO_DATA_DIR / "files")
MEDIA_ROOT = Path(MOCO_FILES).expanduser().absolute()
files: dict[str, Any] = {"BACKEND": "moco_site.storage.AtomicFileStorage"}
if MOCO_FILES.startswith("s3://"):
    if not find_spec("storages"):
        raise MocoError('S3 needs two more packages. In the source folder, run: pip install ".[s3]"')
    bucket, _, prefix = MOCO_FILES.removeprefix("s3://").partition("/")
    options: dict[str, Any] = {
        "bucket_name": bucket,
        "location": prefix.strip("/"),
        "max_memory_size": 20 * 1000**2,
    }
    # Left to guess, it would label a snapshot `Content-Encoding: gzip`, which some stores undo on download.
    options["object_parameters"] = {"ContentType": "application/octet-stream"}
    files = {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}
elif "://" in MOCO_FILES:
    raise MocoError("MOCO_FILES must be a folder, or s3://BUCKET/PREFIX.")
STORAGES = {
    "default": files,
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
FILE_UPLOAD_TEMP_DIR = MOCO_DATA_DIR / "tmp"
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

# Static files are served from where they are installed, so there is no collect step.
STATIC_URL = "/static/"
STATICFILES_DIRS = [root / "static" for root in checkout]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 0

REDIS_URL = address("REDIS_URL", "redis", "rediss", "redis+socket")
if REDIS_URL:
    CELERY_BROKER_URL = REDIS_URL
    CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any] = {"socket_connect_timeout": 2, "max_retries": 0}
else:
    CELERY_BROKER_URL = "filesystem://localhost"
    CELERY_BROKER_TRANSPORT = "worker.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(MOCO_DATA_DIR / "broker"), "polling_interval": 0.05}

AUTH_USER_MODEL = "datasets.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
# Browsers share cookies between ports, so the usual names would clash with other Django apps on the host.
SESSION_COOKIE_NAME = "moco_session"
CSRF_COOKIE_NAME = "moco_csrf"
CSRF_FAILURE_VIEW = "moco_site.views.csrf_failure"

MOCO_OIDC_ISSUER = address("MOCO_OIDC_ISSUER", "https", "http").strip()
MOCO_OIDC_CLIENT_ID = env.str("MOCO_OIDC_CLIENT_ID", "").strip()
# `env` would expand a first $.
MOCO_OIDC_CLIENT_SECRET = os.environ.get("MOCO_OIDC_CLIENT_SECRET", "").strip()
MOCO_OIDC_NAME = env.str("MOCO_OIDC_NAME", "") or "Single sign-on"
MOCO_OIDC_SCOPES = env.str("MOCO_OIDC_SCOPES", "") or "openid profile email"
MOCO_OIDC_GROUPS_CLAIM = env.str("MOCO_OIDC_GROUPS_CLAIM", "") or "groups"
MOCO_OIDC_GROUPS = read_grants(env.str("MOCO_OIDC_GROUPS", ""))
if bool(MOCO_OIDC_ISSUER) != bool(MOCO_OIDC_CLIENT_ID):
    raise MocoError("Set both MOCO_OIDC_ISSUER and MOCO_OIDC_CLIENT_ID, or neither.")

AXES_FAILURE_LIMIT = whole_number("MOCO_MAX_FAILED_SIGN_INS", 10)
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "people/locked.html"
AXES_VERBOSE = False

MOCO_PUBLIC_URL = address("MOCO_PUBLIC_URL", "https").rstrip("/")
if MOCO_PUBLIC_URL:
    public = urlsplit(MOCO_PUBLIC_URL)
    if not public.hostname or public.path:
        raise MocoError(
            "MOCO_PUBLIC_URL must be an https:// address with no path, such as https://moco.example.org."
        )
    ALLOWED_HOSTS.append(public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"https://{public.netloc}"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = public.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    AXES_CLIENT_IP_CALLABLE = "moco_site.middleware.forwarded_address"
    # HSTS for subdomains, and preloading, would bind names that this server does not own.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:", "blob:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "moco_site.people.services.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["moco_site.people.permissions.IsExpectedUser"],
    "DEFAULT_PARSER_CLASSES": [
        "moco_site.api_parsing.ShallowJSONParser",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "moco_site.api_schema.TopicSchema",
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "moco_site.api_parsing.AnyAcceptHeader",
    "EXCEPTION_HANDLER": "moco_site.middleware.api_error",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "MOCO Studio API",
    "VERSION": "1",
    "DESCRIPTION": "Send the header `Authorization: Token …`, with a token from your account page.",
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["moco_site.api_schema.add_error_responses"],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}, "axes": {"level": "ERROR"}},
}
