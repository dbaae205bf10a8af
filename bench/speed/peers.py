"""The other caches, each set up to keep large files for good and to serve them fast."""

import getpass
import shutil

from .content import GIB
from .server import Place, Server, free_port
from .system import self_signed


class Nginx(Server):
    name = "nginx"

    def listener(self) -> str:
        return f"listen {self.endpoint} backlog=4096;"

    def configure(self) -> list[str]:
        temporary = "".join(f"{kind}_temp_path {kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        file = self.write("nginx.conf", f"""
            daemon off;
            user {getpass.getuser()};
            pid nginx.pid;
            worker_processes {len(self.place.cores)};
            events {{ worker_connections 16384; }}
            http {{
              {temporary}
              access_log access.log combined buffer=64k;
              sendfile on;
              tcp_nopush on;
              open_file_cache max=10000;
              keepalive_requests 1000000000;
              proxy_cache_path cache keys_zone=files:32m inactive=1y use_temp_path=off;
              upstream origin {{
                server {self.place.origin.removeprefix("http://")}; keepalive 16;
              }}
              server {{
                {self.listener()}
                location / {{
                  proxy_pass http://origin;
                  proxy_set_header Connection "";
                  proxy_http_version 1.1;
                  proxy_cache files;
                  proxy_cache_lock on;
                  proxy_buffer_size 16k;
                  proxy_buffers 16 256k;
                  proxy_busy_buffers_size 512k;
                  proxy_temp_file_write_size 512k;
                }}
              }}
            }}""")
        return ["nginx", "-p", str(self.folder), "-e", "stderr", "-c", str(file)]


class NginxWithTls(Nginx):
    """Also listens for TLS, with the kind of key that modelmirror's certificates have."""

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.tls_endpoint = f"{place.address}:{free_port(place.address)}"
        self.certificate, _ = self_signed(self.folder, place.address)

    def listener(self) -> str:
        return f"""{super().listener()}
                listen {self.tls_endpoint} ssl;
                ssl_protocols TLSv1.3;
                ssl_certificate certificate.pem;
                ssl_certificate_key key.pem;"""


class Varnish(Server):
    """Keeps files in memory. Its log stays in shared memory, with nothing to write it out."""

    name = "Varnish"

    def configure(self) -> list[str]:
        return ["varnishd", "-F", "-j", "none", "-T", "none", "-n", str(self.folder / "state"),
                "-a", self.endpoint, "-b", self.place.origin.removeprefix("http://"),
                "-s", "malloc,4g"]


class TrafficServer(Server):
    name = "Traffic Server"

    def configure(self) -> list[str]:
        shutil.copytree("/etc/trafficserver", self.folder / "etc", dirs_exist_ok=True)
        self.write("etc/storage.config", f"{self.folder} 4G\n")
        self.write("etc/remap.config", f"map {self.place.origin}/ {self.place.origin}/\n")
        self.write("etc/ip_allow.yaml",
                   "ip_allow: [{apply: in, ip_addrs: 0/0, action: allow, methods: GET}]\n")
        return ["traffic_server"]

    def variables(self) -> dict[str, str]:
        records = {
            "admin.user_id": "#-1",  # Whoever starts it.
            "config_dir": self.folder / "etc",
            "local_state_dir": self.folder,
            "log.logfile_dir": self.folder,
            "exec_thread.autoconfig": 0,
            "exec_thread.limit": len(self.place.cores),
            "http.server_ports": f"{self.port}:ip-in={self.place.address}",
            "http.wait_for_cache": 1,
            "cache.ram_cache.size": GIB,
            "dns.resolv_conf": "NULL",
            "dns.nameservers": "127.0.0.1",
        }
        return {"PROXY_CONFIG_" + name.upper().replace(".", "_"): str(value)
                for name, value in records.items()}


PEERS: dict[str, type[Server]] = {
    "nginx": Nginx, "varnish": Varnish, "trafficserver": TrafficServer}
