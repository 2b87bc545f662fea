"""Freesound's and Wikimedia Commons' APIs on loopback, with their paging, limits and errors."""

import json
import threading
import time
from urllib.parse import parse_qsl, urlsplit

TOKEN, CONTACT = "k3yK3yk3yK3yk3yK3y", "owl@example.org"
CC = "http://creativecommons.org"


class LicensedSites(dict):
    """Pages for the fixture `web`. `sounds` and `files` hold (title, author, licence) by id."""

    def __init__(self, url, audio):
        self.url, self.audio = url, audio
        self.sounds, self.files = {}, {}
        self.freesound_requests_left = 2000
        self.commons_error = None
        self.most_at_once = self._at_once = 0
        self.latency_s = 0
        self._lock = threading.Lock()

    def get(self, _path, _default):
        return self._answer

    def _answer(self, request):
        url = urlsplit(request.path)
        form, route = dict(parse_qsl(url.query)), url.path.strip("/").split("/")
        if route[0] in ("w", "upload") and CONTACT not in request.headers["User-Agent"]:
            return request.answer(403)
        if route[0] == "apiv2":
            page = self._freesound(route[1:], form, request.headers["Authorization"])
        else:
            self._wait()
            page = self._commons(form) if route[0] == "w" else self.audio
        return request.answer(json.dumps(page).encode() if isinstance(page, dict) else page)

    def _wait(self):
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        time.sleep(self.latency_s)
        with self._lock:
            self._at_once -= 1

    def _freesound(self, route, form, authorization):
        if authorization != f"Token {TOKEN}":
            return 401
        self.freesound_requests_left -= 1
        if self.freesound_requests_left < 0:
            return 429
        fields = form.get("fields", "id,name,username,license").split(",")
        if route[0] == "sounds":
            return self._sound(int(route[1]), fields) if int(route[1]) in self.sounds else 404
        found = _matching(self.sounds, form["query"])
        page, size = int(form.get("page", 1)), min(int(form.get("page_size", 15)), 150)
        if page > 1 and (page - 1) * size >= len(found):
            return 404
        return {
            "count": len(found),
            "next": f"{self.url}/apiv2/search/?page={page + 1}"
            if page * size < len(found)
            else None,
            "results": [self._sound(n, fields) for n in found[(page - 1) * size : page * size]],
        }

    def _sound(self, number, fields):
        name, username, licence = self.sounds[number]
        sound = {"id": number, "name": name, "username": username, "license": licence}
        sound |= {
            "duration": 4.0,
            "previews": {"preview-hq-ogg": f"{self.url}/previews/{number}.ogg"},
        }
        return {field: sound[field] for field in fields}

    def _commons(self, form):
        start, size = int(form.get("gsroffset", 0)), min(int(form.get("gsrlimit", 10)), 500)
        if code := self.commons_error or (start >= 10_000 and "cirrussearch-offset-too-large"):
            return {"error": {"code": code, "info": "No."}}
        if "pageids" in form:
            return {"query": {"pages": [self._file(int(form["pageids"]))]}}
        assert (form["gsrnamespace"], form["formatversion"]) == ("6", "2")
        found = _matching(self.files, form["gsrsearch"].removeprefix("filetype:audio "))
        ranked = enumerate(found[start : start + size], start + 1)
        pages = [self._file(number) | {"index": index} for index, number in ranked][::-1]
        more = {"continue": {"gsroffset": start + size, "continue": "gsroffset||"}}
        answer = {"batchcomplete": True} | ({"query": {"pages": pages}} if pages else {})
        return answer | (more if start + size < len(found) else {})

    def _file(self, number):
        if number not in self.files:
            return {"pageid": number, "missing": True}
        title, artist, licence = self.files[number]
        described = {"Artist": {"value": artist}, "LicenseShortName": {"value": licence}}
        info = {
            "url": f"{self.url}/upload/{number}.ogg",
            "mime": "audio/midi" if title.endswith(".mid") else "application/ogg",
            "duration": 4.0,
            "extmetadata": described if licence else [],
        }
        return {"pageid": number, "ns": 6, "title": f"File:{title}", "imageinfo": [info]}


def _matching(items, query):
    """Every word must match, unless a minus before it forbids it."""

    def matches(title):
        return all((w.lstrip("-") in title.lower()) != w.startswith("-") for w in query.split())

    return [number for number, (title, *_) in items.items() if matches(title)]
