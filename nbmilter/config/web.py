"""Settings of the web page and the digests."""

from typing import Annotated

from nbmilter.config.values import Address, Section, about


class WebSettings(Section, frozen=True):
    listen: Annotated[Address | None, about("Where the page is served: 127.0.0.1:10080.")] = None
