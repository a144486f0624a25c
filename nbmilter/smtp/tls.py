"""The certificate that STARTTLS presents."""

import ssl

from nbmilter.config.doors import SmtpSettings
from nbmilter.errors import SettingsError


def server_context(settings: SmtpSettings) -> ssl.SSLContext | None:
    certificate, key = settings.tls_certificate, settings.tls_key
    if certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without a password OpenSSL would ask for one on the terminal.
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        files = f"{certificate} with {key}" if key else str(certificate)
        cause = error.strerror
        if isinstance(error, ssl.SSLError):
            cause = "expected a PEM certificate chain and its unencrypted key"
        raise SettingsError(f"smtp.tls_certificate: cannot load {files}: {cause}") from None
    return context
