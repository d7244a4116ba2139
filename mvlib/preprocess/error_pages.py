"""Error pages: what a server says in place of a page, such as "404 Not Found" or a bot check."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mvlib.preprocess.boilerplate import sites_of
from mvlib.preprocess.statuses import ERROR_PAGE, set_aside
from mvlib.utils.arrow import rows_matching
from mvlib.utils.packing import stored

MAX_BYTES = 800  # without boilerplate; a longer page with such a title is about the error

_STATUS = r"(?:http )?(?:error:? |status )?(?:40[0-5]|410|429|50[0-4]|52[0-6])(?: error)?"
_ERRORS = "|".join(
    [
        "(?:(?:the |this |that )?(?:page|file|site|resource|article) )?"
        "(?:(?:was |is |could |can)?(?:not|n[’']t|[’']t) (?:be )?(?:found|available)|unavailable)",
        "(?:access (?:is )?)?(?:denied|forbidden)|unauthorized|bad request|too many requests",
        "(?:internal )?server error|bad gateway|gateway time-?out",
        "service (?:temporarily )?unavailable|nothing found",
        "error establishing a database connection",
        "just a moment|attention required|are you a (?:robot|human)|checking your browser.*",
        "(?:please |you need to )?enable (?:javascript|js|cookies)(?: (?:to|and) .*)?",
        "javascript is (?:required|disabled|not available)",
        r"(?:this |the )?(?:domain|website|\S+\.[a-z]+) (?:is|may be) (?:for sale|parked)",
        "(?:this )?account (?:has been )?suspended",
        "(?:site |website )?under (?:construction|maintenance)",
        "(?:seite )?nicht gefunden|zugriff verweigert",
        "page (?:non trouvée|introuvable)|accès refusé",
        "página não encontrada|página no encontrada|pagina non trovata|pagina niet gevonden",
        "(?:strony )?nie znaleziono(?: strony)?|страница не найдена",
        "页面不存在|页面未找到|找不到页面|(?:お探しの)?ページ[がは]見つかりません(?:でした)?",
    ]
)
_ERROR = rf"(?:(?:oops|sorry)[!,.]* )?(?:{_STATUS}\W*(?:{_ERRORS})?|(?:{_ERRORS})(?:\W*{_STATUS})?)"
# The error is all of the first line or a sentence of it, or stands beside a short site name.
_BESIDE = " [|–—·»-] "
_END = rf"(?:[.!…)]*1?[ \r]*(?:\n|$)|[.!…]+ |[.!]*{_BESIDE})"
TITLE = rf"(?i)^\s*(?:[^\n]{{1,40}}{_BESIDE})?{_ERROR}{_END}"
# On the web, these words in such a title leave no doubt. "Forbidden" may be a band.
PLAIN_TITLE = (
    r"(?i)^[^\n]*(?:found|error|404|for sale|parked|suspended|construction|a moment|attention"
    "|gefunden|trouv|encontrada|trovata|gevonden|znaleziono|найдена|页面|ページ)"
)
# Elsewhere the title may head a support ticket. A server adds its status, or stock phrases.
STOCK_TEXT = (
    r"(?is)^.{0,30}(?:\b40[34]\b|\b[45]\d\d [a-z]|error:? [45]\d\d|page not found).{0,40}$"
    r"|you (?:requested|(?:are|were) looking)|requested (?:url|page|resource)"
    r"|on this server|does not exist|have permission to"
    r"|try again later|home ?page|enable (?:javascript|cookies)|nginx/|cloudflare"
)


@stored
class ErrorPages:
    """The step that sets aside short pages whose title is an error."""

    counted_as: ClassVar = "error_pages"

    def __call__(self, pages: pa.Table) -> pa.Table:
        rows = np.flatnonzero(pc.less_equal(pc.binary_length(pages["text"]), MAX_BYTES))
        rows = rows[rows_matching(pages["text"].take(rows), TITLE)]
        suspects = pages.take(rows)
        is_stock = pc.match_substring_regex(suspects["text"], STOCK_TEXT)
        is_plain = pc.match_substring_regex(suspects["text"], PLAIN_TITLE)
        is_error = pc.or_(pc.and_(sites_of(suspects).is_valid(), is_plain), is_stock)
        return set_aside(pages, rows[np.flatnonzero(is_error)], ERROR_PAGE)
