"""One model per kind, behind every interface; `registry` lists the kinds."""
