"""The user's cookies, proxy and tokens, which are kept out of logs and tables."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from earmark.errors import AccessError, InputError
from earmark.sources.urls import has_valid_host
from earmark.text_files import read_text
from earmark.workspace import WorkspaceDir
from earmark.workspace.crawl_settings import FetchSettings
from earmark.workspace.keys import key_of

_COOKIE = re.compile(r"[^\t]+\t(TRUE|FALSE)\t[^\t]*\t(TRUE|FALSE)\t[\d.]*\t[^\t]*\t[^\t]*")
_PROXY = re.compile(r"(https?|socks4a?|socks5h?)://([^/@\s#?\[\]\\]*@)?[\w.\[\]:-]+/?")
_SECRET_ARGUMENT = re.compile(r"token|key|secret|password|visitor_data|sync_id")


@dataclass(frozen=True)
class Credentials:
    cookies: tuple[str, ...] = field(default=(), repr=False)
    proxy: str | None = field(default=None, repr=False)
    tokens: tuple[str, ...] = field(default=(), repr=False)  # Other secrets to hide.

    @classmethod
    def load(cls, workspace: WorkspaceDir, settings: FetchSettings) -> "Credentials":
        """Read and validate both, because yt-dlp's error would quote a malformed secret."""
        try:
            return cls._read(workspace, settings)
        except InputError as error:
            raise AccessError(str(error)) from None

    @classmethod
    def _read(cls, workspace: WorkspaceDir, settings: FetchSettings) -> "Credentials":
        proxy = settings.proxy.get_secret_value() if settings.proxy else None
        if proxy and not (_PROXY.fullmatch(proxy) and has_valid_host(proxy)):
            raise InputError(
                "fetch.proxy should look like socks5://user:password@host:1080, "
                "with any @ / \\ # ? [ or ] in the password percent-encoded."
            )
        tokens = tuple(
            value.rpartition("+")[2]  # A PO token follows its client's name and a plus.
            for arguments in settings.parsed_extractor_args.values()
            for name, values in arguments.items()
            for value in values
            if _SECRET_ARGUMENT.search(name)
        )
        secrets = filter(None, [settings.freesound_token, settings.contact])
        tokens += tuple(secret.get_secret_value() for secret in secrets)
        if settings.cookies is None:
            return cls((), proxy, tokens)
        path, cookies = workspace.root / settings.cookies.expanduser(), []
        for number, line in enumerate(read_text(path).split("\n"), start=1):
            cookie = line.removeprefix("#HttpOnly_")
            if cookie.strip() and not cookie.startswith("#"):
                parts = _COOKIE.fullmatch(cookie)
                if not parts or cookie.startswith(".") != (parts[1] == "TRUE"):
                    raise InputError(f"{path}, line {number}: not a cookie in Netscape format.")
                cookies.append(cookie)
        return cls(tuple(cookies), proxy, tokens)

    @property
    def cookie_file(self) -> str:
        return "\n".join(["# Netscape HTTP Cookie File", *self.cookies, ""])

    @property
    def digest(self) -> str:
        """A 16-bit hash: enough to notice a change, too short to confirm a guessed password."""
        return key_of(self.cookies, self.proxy)[:4] if self.cookies or self.proxy else ""

    def redact(self, text: str) -> str:
        """Replace cookies, tokens and proxy logins, the environment's too, with `[hidden]`."""
        secrets = [value for c in self.cookies if len(value := c.rpartition("\t")[2]) > 7]
        parts = [part for proxy in getproxies().values() for part in _login_parts(proxy)]
        parts += self.tokens
        if self.proxy:
            url = urlsplit(self.proxy)
            parts += [self.proxy, url.netloc, url.hostname or "", *_login_parts(self.proxy)]
        secrets += [spelling for part in parts if part for spelling in (part, unquote(part))]
        for secret in sorted(secrets, key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
        return text


def _login_parts(proxy: str) -> list[str]:
    """A proxy's user name and password, and the pieces that a parser may split them into."""
    login = proxy.split("://", 1)[-1].rpartition("@")[0]
    return [*login.split(":", 1), *re.split(r"[:@/\\#?\[\]]", login)]
