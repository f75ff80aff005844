"""Plain types, the errors and the settings. Imports no other part of kintail."""
