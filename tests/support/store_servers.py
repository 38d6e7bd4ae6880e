"""A real server for each store, on loopback, behind one interface.

Each counts the downloads of files that start with HEADER, and hangs up in the middle of a file
that holds CUT.
"""

import base64
import contextlib
import datetime
import functools
import http.server
import importlib
import ipaddress
import os
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest

HEADER = b"Action,id,name\n"
CUT = b"hang-up-here"
USER = "partner"
PASSWORD = "right/p@ss#word"
WRONG = base64.b64encode(b"a wrong secret").decode()


def not_installed(name):
    """Skip the test, or fail it in CI, where everything must be installed."""
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    stop(f"{name} is not installed")


def needed(*modules):
    """Stop the test unless these optional modules can be imported."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError:
            not_installed(module)


def keep_to_loopback(patch, home):
    """The clients get no real credentials, proxy, metadata service or telemetry."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "FSSPEC_", "MSGRAPHFS_", "SSH_")):
            patch.delenv(name)
    for name in ("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK", "DO_NOT_TRACK"):
        patch.setenv(name, "true")
    patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # It needs gRPC.
    patch.setenv("no_proxy", "*")
    patch.setenv("HOME", str(home))
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            pytest.fail(f"A client looked for {host}.")
        return resolve(host, *arguments, **options)

    patch.setattr(socket, "getaddrinfo", resolve_loopback)


def unused_port():
    """A loopback port where nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def self_signed_certificate():
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    return private + certificate.public_bytes(pem)


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request, client_address):
        """Clients hang up when they like."""


class Store:
    """`url(path)` with `options` reaches what `put(path, data)` stored."""

    has_fingerprints = False

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.cleanup = cleanup
        self.downloads = 0
        self.options = {}
        self.start()

    def url(self, path):
        return f"{self.root}/{path}"

    def put(self, path, data):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)

    def put_many(self, paths):
        for path in paths:
            self.put(path, b"x")

    @contextlib.contextmanager
    def wrong_login(self):
        """Storage options that the server refuses."""
        yield {**self.options, "password": WRONG}

    @contextlib.contextmanager
    def unreachable(self):
        """A URL and options that lead to a port where nothing listens."""
        live, dead = f":{self.port}", f":{unused_port()}"
        options = {key: value.replace(live, dead) for key, value in self.options.items()}
        yield self.url("in/a.csv").replace(live, dead), options

    def listen(self, handler):
        """Serve on a new loopback port until the cleanup, and return that port."""
        server = Listener(("127.0.0.1", 0), handler)
        in_background(server.serve_forever, 0.02)
        self.cleanup.callback(server.server_close)
        self.cleanup.callback(server.shutdown)
        return server.server_address[1]

    def relay(self, port):
        """A port in front of an HTTP server, which counts its downloads and cuts them short."""

        def forward(source, target, watch):
            with contextlib.suppress(OSError):
                while data := source.recv(65536):
                    if watch and HEADER in data:
                        self.downloads += 1
                    if watch and CUT in data:
                        target.sendall(data.partition(CUT)[0])
                        break
                    target.sendall(data)
            with contextlib.suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

        def handle(client, *_):
            with socket.create_connection(("127.0.0.1", port)) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_background(forward, client, server, False)
                forward(server, client, True)

        return self.listen(handle)


class Disk(Store):
    """No server: a folder of this machine."""

    def start(self):
        self.root = self.folder.as_posix()


class Azure(Store):
    """Azurite, with one container."""

    has_fingerprints = True
    root = "az://drop"
    key = base64.b64encode(b"the key of the test account").decode()

    def start(self):
        needed("adlfs")
        from azure.storage.blob import ContainerClient

        port = unused_port()
        flags = ["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"]
        program = shutil.which("azurite-blob") or not_installed("Azurite (npm install -g azurite)")
        process = subprocess.Popen(
            [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), *flags],
            cwd=self.folder,
            env={**os.environ, "AZURITE_ACCOUNTS": f"shop:{self.key}"},
            stdout=subprocess.PIPE,
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        assert any(b"successfully listens" in line for line in process.stdout)
        self.port = self.relay(port)
        self.options = {"connection_string": self.connection(self.port, f"AccountKey={self.key}")}
        direct = self.connection(port, f"AccountKey={self.key}")
        self.container = ContainerClient.from_connection_string(direct, "drop")
        self.container.create_container()

    @staticmethod
    def connection(port, login):
        return f"BlobEndpoint=http://127.0.0.1:{port}/shop;AccountName=shop;{login}"

    def put(self, path, data):
        self.container.upload_blob(path, data, overwrite=True)

    def put_many(self, paths):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(functools.partial(self.put, data=b"x"), paths))

    def signature(self, seconds=3600):
        """A shared access signature that may read and list the container."""
        from azure.storage.blob import generate_container_sas

        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
        return generate_container_sas("shop", "drop", self.key, permission="rl", expiry=expiry)

    @contextlib.contextmanager
    def wrong_login(self):
        yield {"connection_string": self.connection(self.port, f"AccountKey={WRONG}")}


class S3(Store):
    """moto's server, with one bucket."""

    has_fingerprints = True
    root = "s3://drop"

    def start(self):
        needed("s3fs", "moto.server")
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends
        from moto.server import ThreadedMotoServer

        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        self.cleanup.callback(server.stop)
        self.port = self.relay(server.get_host_and_port()[1])
        endpoint = f"http://127.0.0.1:{self.port}"
        self.options = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self.backend.create_bucket("drop", "us-east-1")
        self.cleanup.callback(self.backend.reset)  # moto's buckets outlive its server.

    def put(self, path, data):
        self.backend.put_object("drop", path, data)

    @contextlib.contextmanager
    def wrong_login(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("moto.settings.INITIAL_NO_AUTH_ACTION_COUNT", 0)  # Check signatures.
            yield {**self.options, "secret": WRONG}


class Google(Store):
    """The emulator has neither logins nor pages."""

    has_fingerprints = True
    root = "gs://drop"

    def start(self):
        needed("gcsfs", "gcp_storage_emulator")
        from gcp_storage_emulator.handlers.buckets import create_bucket
        from gcp_storage_emulator.server import RequestHandler
        from gcp_storage_emulator.storage import Storage

        storage = Storage(use_memory_fs=True)
        create_bucket("drop", storage)
        self.direct = self.listen(functools.partial(RequestHandler, storage))
        self.port = self.relay(self.direct)
        self.options = {"endpoint_url": f"http://127.0.0.1:{self.port}", "token": "anon"}

    def put(self, path, data):
        upload = f"http://127.0.0.1:{self.direct}/upload/storage/v1/b/drop/o?uploadType=media"
        headers = {"Content-Type": "application/octet-stream"}
        request = urllib.request.Request(f"{upload}&name={quote(path, safe='')}", data, headers)
        urllib.request.urlopen(request).close()

    @contextlib.contextmanager
    def wrong_login(self):
        class Forbidden(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_error(403)

        yield {**self.options, "endpoint_url": f"http://127.0.0.1:{self.listen(Forbidden)}"}


class Web(Store):
    """Python's file server, behind basic authentication."""

    def start(self):
        needed("aiohttp")
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        store = self
        self.etag = None
        self.requested = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def send_head(self):
                store.requested.append(self.path)
                if self.headers["Authorization"] == login:
                    return super().send_head()
                return self.send_error(401)

            def end_headers(self):
                if store.etag:
                    self.send_header("ETag", store.etag)
                super().end_headers()

            def log_message(self, *_):
                pass

        self.port = self.relay(self.listen(functools.partial(Handler, directory=self.folder)))
        self.root = f"http://127.0.0.1:{self.port}"
        self.options = {"username": USER, "password": PASSWORD}

    def url(self, path):
        return super().url(path.replace("%", "%25").replace("#", "%23"))


class Ftp(Store):
    """pyftpdlib, over TLS if `certificate` is set."""

    certificate = None

    def start(self):
        needed("pyftpdlib")
        from pyftpdlib import handlers
        from pyftpdlib.authorizers import DummyAuthorizer
        from pyftpdlib.ioloop import IOLoop
        from pyftpdlib.servers import FTPServer

        store = self

        class Handler(handlers.TLS_FTPHandler if self.certificate else handlers.FTPHandler):
            authorizer = DummyAuthorizer()
            auth_failed_timeout = 0
            certfile = self.certificate
            tls_control_required = tls_data_required = True

            def ftp_RETR(self, file):  # noqa: N802
                data = (store.folder / file).read_bytes()
                store.downloads += 1
                self.push_dtp_data(data.partition(CUT)[0], cmd="RETR")  # And reports success.

        Handler.authorizer.add_user(USER, PASSWORD, str(self.folder), perm="elrdfmw")
        self.handler = Handler
        server = FTPServer(("127.0.0.1", 0), Handler, ioloop=IOLoop())
        stopping = threading.Event()

        def serve():
            while not stopping.is_set():
                server.ioloop.loop(timeout=0.02, blocking=False)
            server.close_all()

        in_background(serve)
        self.cleanup.callback(stopping.set)
        self.port = server.address[1]
        self.root = f"ftp://{USER}@127.0.0.1:{self.port}"
        self.options = {"password": PASSWORD}


class Vsftpd(Store):
    """vsftpd with TLS on. An anonymous login stands in for an account of this machine."""

    def start(self):
        needed("cryptography")
        search_path = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"
        program = shutil.which("vsftpd", path=search_path) or not_installed("vsftpd")
        private = self.folder
        # Started by root, it serves as the user `ftp`, who cannot reach pytest's folders.
        self.folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        certificate = private / "server.pem"
        certificate.write_bytes(self_signed_certificate())
        (private / "empty").mkdir()
        self.port = unused_port()
        is_root = os.geteuid() == 0
        settings = [
            "listen=YES",
            "listen_address=127.0.0.1",
            f"listen_port={self.port}",
            f"run_as_launching_user={'NO' if is_root else 'YES'}",
            f"secure_chroot_dir={private / 'empty'}",
            f"anon_root={self.folder}",
            "ssl_enable=YES",
            f"rsa_cert_file={certificate}",
            # What `ssl_enable` demands of an account by default.
            "allow_anon_ssl=YES",
            "force_anon_logins_ssl=YES",
            "force_anon_data_ssl=YES",
        ]
        (private / "vsftpd.conf").write_text("\n".join(settings) + "\n")
        process = self.cleanup.enter_context(subprocess.Popen([program, private / "vsftpd.conf"]))
        self.cleanup.callback(process.terminate)
        while True:
            assert process.poll() is None
            with contextlib.suppress(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", self.port)).close()
                break
            time.sleep(0.02)
        patch = self.cleanup.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SSL_CERT_FILE", str(certificate))
        self.root = f"ftp://127.0.0.1:{self.port}" + ("" if is_root else str(self.folder))
        self.options = {"tls": "true"}

    @contextlib.contextmanager
    def wrong_login(self):
        yield {**self.options, "username": USER, "password": WRONG}


class Sftp(Store):
    """paramiko's server, which takes a password or a key."""

    def start(self):
        needed("paramiko")
        import paramiko

        store = self
        self.transports = []
        self.host_key = paramiko.ECDSAKey.generate()
        self.user_key = paramiko.ECDSAKey.generate()

        def verdict(right):
            return paramiko.AUTH_SUCCESSFUL if right else paramiko.AUTH_FAILED

        class Logins(paramiko.ServerInterface):
            def check_auth_password(self, user, password):
                return verdict((user, password) == (USER, PASSWORD))

            def check_auth_publickey(self, user, key):
                return verdict((user, key) == (USER, store.user_key))

            def get_allowed_auths(self, user):
                return "password,publickey"

            def check_channel_request(self, kind, channel):
                return paramiko.OPEN_SUCCEEDED

        def describe(file):
            return paramiko.SFTPAttributes.from_stat(file.stat(), file.name)

        class Download(paramiko.SFTPHandle):
            def read(self, offset, length):
                data = super().read(offset, length)
                if isinstance(data, bytes) and CUT in data:
                    store.hang_up()
                return data

        class Files(paramiko.SFTPServerInterface):
            def stat(self, path):
                file = store.folder / path.lstrip("/")
                return describe(file) if file.exists() else paramiko.SFTP_NO_SUCH_FILE

            def list_folder(self, path):
                folder = store.folder / path.lstrip("/")
                if not folder.is_dir():
                    return paramiko.SFTP_NO_SUCH_FILE
                return list(map(describe, folder.iterdir()))

            def open(self, path, flags, attributes):
                handle = Download()
                if flags & os.O_WRONLY:
                    handle.writefile = (store.folder / path.lstrip("/")).open("wb")
                    return handle
                store.downloads += 1
                handle.readfile = (store.folder / path.lstrip("/")).open("rb")
                return handle

            def mkdir(self, path, attributes):
                (store.folder / path.lstrip("/")).mkdir()
                return paramiko.SFTP_OK

            def rename(self, path, target):
                if (store.folder / target.lstrip("/")).exists():
                    return paramiko.SFTP_FAILURE
                (store.folder / path.lstrip("/")).rename(store.folder / target.lstrip("/"))
                return paramiko.SFTP_OK

            def remove(self, path):
                (store.folder / path.lstrip("/")).unlink()
                return paramiko.SFTP_OK

        def handle(client, *_):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            transport = paramiko.Transport(client)
            self.transports.append(transport)
            transport.add_server_key(self.host_key)
            transport.set_subsystem_handler("sftp", paramiko.SFTPServer, Files)
            transport.start_server(server=Logins())
            transport.join()

        self.port = self.listen(handle)
        self.cleanup.callback(self.hang_up)
        self.root = f"sftp://{USER}@127.0.0.1:{self.port}"
        self.put(".known_hosts", self.known_host(self.host_key))
        self.options = {
            "password": PASSWORD,
            "known_hosts": str(self.folder / ".known_hosts"),
            "allow_agent": "false",
            "look_for_keys": "false",
        }

    def known_host(self, key):
        """The known_hosts line that gives this server this key."""
        return f"[127.0.0.1]:{self.port} {key.get_name()} {key.get_base64()}\n".encode()

    def hang_up(self):
        while self.transports:
            self.transports.pop().close()
