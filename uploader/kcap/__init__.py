"""The HTTP wire of kcap, with kintail's additions."""
