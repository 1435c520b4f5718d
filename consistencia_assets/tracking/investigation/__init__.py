"""`investigate`: what the gaps of any layers are, going only by what runs have stored. Start with investigate.py.

The ledgers call a gap's group `rfc`, its key `clave`, and its kind `tipo`. The kinds are faltante (missing), excedente
(surplus), diferente (a wrong value) and duplicado (duplicated).
"""
