"""What real crawls add to clean pages. Each function takes and returns a DataFrame of pages."""

import html

import numpy as np
import pandas as pd

BANNER = (
    "We use cookies to personalise content and ads, to provide social media features and to "
    "analyse our traffic. By continuing to browse, you consent to our privacy policy.\n"
    "Accept all cookies | Manage preferences | Reject optional cookies"
)
FOOTERS = [
    "Acme Media: subscribe to the weekly newsletter for exclusive offers\n"
    "Careers, press office, advertising and investor relations\nCopyright Acme Media Group",
    "Join the Zenith community, earn badges and climb the leaderboard\n"
    "Forum rules, moderators, member list and donations\nPowered by Zenith Boards",
    "Orbit Answers is a trademark of Orbit Holdings Limited, registered in Dublin\n"
    "Download our mobile app, or follow us on social networks\nSitemap and accessibility statement",
]
WRAPPERS = [
    '<!-- wp:paragraph -->\n<div class="entry-content"><p class="has-text-align-left">{}</p></div>'
    '\n<!-- /wp:paragraph -->[gallery ids="4,8" columns="2"]',
    '<style>p.MsoNormal {{mso-style-parent: ""}}</style><p class=MsoNormal><span lang=EN-US\n'
    'style="font-size: 14px; font-family: Arial, sans-serif">{}&nbsp;<o:p></o:p></span></p>',
    "{}",
]
ERRORS = [
    "404 Not Found\nThe requested URL /{0}/{1} was not found on this server.",
    "Page not found - {0} Blog\nSorry, we cannot find {1}. Go to the homepage.",
    "403 Forbidden\nYou don't have permission to access /{1} on this server.",
    "Just a moment...\nEnable JavaScript and cookies to continue to {0}. Ray ID: {1}",
]
SPAM = (
    "Buy cheap {} online in {} at the lowest price! Our licensed pharmacy ships {} overnight, with "
    "no prescription and a {} percent discount. Order today from {} and claim free bonus pills."
)
DRUGS = [
    "viagra",
    "cialis",
    "levitra",
    "xanax",
    "valium",
    "tramadol",
    "ambien",
    "soma",
    "prozac",
    "zoloft",
]
PLACES = [
    "Boston",
    "Denver",
    "Leeds",
    "Perth",
    "Dallas",
    "Toronto",
    "Glasgow",
    "Miami",
    "Austin",
    "Dublin",
    "Sydney",
    "York",
]


def with_markup(pages):
    wrappers = np.random.default_rng(0).choice(WRAPPERS, len(pages))
    texts = zip(wrappers, pages.text, strict=True)
    return pages.assign(text=[wrapper.format(html.escape(text)) for wrapper, text in texts])


def with_links(pages):
    rng = np.random.default_rng(0)
    ends = [" http://t.co/{:x}", " https://www.example.com/share?id={:x}", "\n[removed]", ""]
    added = [end.format(rng.integers(2**40)) for end in rng.choice(ends, len(pages))]
    return pages.assign(text=pages.text + added)


def with_footers(pages):
    """As in FineWeb, the id is no address, and the site is in `url`."""
    sites = np.random.default_rng(0).integers(len(FOOTERS), size=len(pages))
    urls = [f"https://site{site}.example/{row}" for row, site in enumerate(sites)]
    return pages.assign(url=urls, text=pages.text + "\n" + np.array(FOOTERS, object)[sites])


def with_banner(pages):
    """Each page is the only one of its site, and two in five show the banner."""
    shows = np.random.default_rng(0).random(len(pages)) < 0.4
    urls = [f"https://site{row}.example/" for row in range(len(pages))]
    return pages.assign(url=urls, text=pages.text.mask(shows, BANNER + "\n" + pages.text))


def with_mirrors(pages, n_originals=30, n_mirrors=100):
    rng, originals = np.random.default_rng(0), pages.text[:n_originals]
    views = iter(rng.integers(10**5, size=n_originals * n_mirrors))
    texts = [f"{text}\nViews: {next(views)}" for text in originals for _ in range(n_mirrors)]
    return _with_added(pages, "mirror", texts)


def with_spam(pages, share=0.3):
    rng = np.random.default_rng(0)
    slots = DRUGS, PLACES, DRUGS, range(5, 90), [f"shop{n}" for n in range(500)]
    count = round(len(pages) * share / (1 - share))
    return _with_added(pages, "spam", [SPAM.format(*map(rng.choice, slots)) for _ in range(count)])


def with_error_pages(pages, share=0.2):
    rng = np.random.default_rng(0)
    errors = rng.choice(ERRORS, round(len(pages) * share / (1 - share)))
    texts = [error.format(rng.choice(PLACES), f"p{rng.integers(2**30):x}") for error in errors]
    return _with_added(pages, "error", texts)


def _with_added(pages, kind, texts):
    """Add pages without labels, whose ids sort after the others'."""
    added = pd.DataFrame({"id": [f"~{kind}-{n:05}" for n in range(len(texts))], "text": texts})
    return pd.concat([pages, added], ignore_index=True)


NOISES = {
    "markup": with_markup,
    "links": with_links,
    "footers": with_footers,
    "cookie banner": with_banner,
    "mirrors": with_mirrors,
    "spam": with_spam,
    "error pages": with_error_pages,
}
