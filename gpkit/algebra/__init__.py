"""The normal form of formulas, its rewrite rules, and lowering it to trees."""
