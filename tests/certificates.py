"""An authority of the tests' own, and the files that it issues."""

import ssl

import grpc
import trustme


class Authority:
    """Issues one certificate, which serves a listener or a client on loopback."""

    def __init__(self, folder, *names):
        folder.mkdir(exist_ok=True)
        self.ca, self.cert, self.key = (str(folder / name) for name in ("ca.crt", "tls.crt", "tls.key"))
        authority = trustme.CA()
        self._issued, self._root = authority.issue_cert("localhost", "127.0.0.1", *names), authority.cert_pem
        self._root.write_to_path(self.ca)
        self._issued.cert_chain_pems[0].write_to_path(self.cert)
        self._issued.private_key_pem.write_to_path(self.key)

    def settings(self, mutual=False):
        files = {"tls_cert": self.cert, "tls_key": self.key, "tls_ca": self.ca}
        return files | ({"tls_client_ca": self.ca} if mutual else {})

    def channel(self, address, client=None):
        """It trusts this authority, and shows the certificate of `client`."""
        shown = (client._issued.private_key_pem.bytes(), client._issued.cert_chain_pems[0].bytes()) if client else ()
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(self._root.bytes(), *shown))

    def context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._issued.configure_cert(context)
        return context


def environment(**settings):
    return {f"FIRSTFAULT_{key.upper()}": str(value) for key, value in settings.items()}
