"""The asset checks, and the advice that a failed check gives to someone on call."""
