"""The method of "Active Testing for Face Detection and Localization": edge questions and a boosted cascade."""
