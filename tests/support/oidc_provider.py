"""An OpenID Connect provider on loopback: Django OAuth Toolkit, which requires PKCE.

    python -m tests.support.oidc_provider PORT DATABASE_FILE

Instead of showing a login form, it trusts the user name in the `Test-User` header.
"""

import sys

CLIENT_ID, CLIENT_SECRET = "rubricator", "client-secret"
REDIRECT_URL = "http://testserver/sign-in/oidc/callback"
CLAIMS_BY_USER = {
    "systems": {"name": "Systems <b>", "groups": ["staff", "cn=it,ou=groups"]},
    "librarian": {"groups": ["staff"]},
    "student": {"groups": ["students"]},
}
urlpatterns = []


def authenticate_by_header(get_response):
    from django.contrib.auth.models import AnonymousUser, User

    def handle_request(request):
        user = User.objects.filter(username=request.headers.get("Test-User")).first()
        request.user = user or AnonymousUser()
        return get_response(request)

    return handle_request


def configure_django(database_file):
    import django
    from django.conf import settings
    from joserfc.jwk import RSAKey

    applications = ["django.contrib.auth", "django.contrib.contenttypes", "oauth2_provider"]
    settings.configure(
        SECRET_KEY="test",
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database_file}},
        INSTALLED_APPS=applications,
        MIGRATION_MODULES={name.rpartition(".")[2]: None for name in applications},
        MIDDLEWARE=[f"{__name__}.authenticate_by_header"],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ROOT_URLCONF=__name__,
        OAUTH2_PROVIDER={
            "OIDC_ENABLED": True,
            "OIDC_RSA_PRIVATE_KEY": RSAKey.generate_key(2048).as_pem(private=True).decode(),
            "PKCE_REQUIRED": True,
            "SCOPES": dict.fromkeys(("openid", "profile", "email", "groups"), ""),
        },
    )
    django.setup()


def serve_provider(port):
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.urls import include, path
    from django.utils import timezone
    from oauth2_provider.models import Application
    from oauth2_provider.oauth2_validators import OAuth2Validator
    from oauth2_provider.settings import oauth2_settings

    class ClaimsValidator(OAuth2Validator):
        oidc_claim_scope = OAuth2Validator.oidc_claim_scope | {"groups": "groups"}

        def get_additional_claims(self, request):
            return CLAIMS_BY_USER[request.user.username]

    oauth2_settings.OAUTH2_VALIDATOR_CLASS = ClaimsValidator
    urlpatterns.append(path("o/", include("oauth2_provider.urls")))
    call_command("migrate", run_syncdb=True, verbosity=0)
    for name in CLAIMS_BY_USER:
        User.objects.create(username=name, last_login=timezone.now())
    Application.objects.create(
        client_id=CLIENT_ID,
        client_secret=CLIENT_SECRET,
        client_type="confidential",
        authorization_grant_type="authorization-code",
        algorithm="RS256",
        redirect_uris=REDIRECT_URL,
        skip_authorization=True,
    )
    run("127.0.0.1", port, get_wsgi_application(), threading=True)


if __name__ == "__main__":
    configure_django(sys.argv[2])
    serve_provider(int(sys.argv[1]))
