"""Multinomial PCA, after Buntine and Tirri, "Multi-faceted Learning for Web Taxonomies".

An item (a page, or a word) is a row of counts over terms (its words, or the words that follow
it). The model explains each row as a mixture m of K facets, each a distribution Ω_k over terms.
"""
