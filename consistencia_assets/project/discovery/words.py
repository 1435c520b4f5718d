"""Makes names that a feed or a warehouse accepts, and guesses from a column's name what the column holds."""

import re
import unicodedata
from collections.abc import Callable
from itertools import chain, count

# Each list has regular expressions in English and Spanish, separated by spaces. Those of the first three may match any
# whole words of a name, also in the plural.
# `clave` means a password or a key, so it counts only at a name's end or before certain words. Some entries are
# Mexican: ciec is the password for the tax office, nip a PIN, clabe a bank account, and curp, nss and ine identify a
# person.
_SECRET = """
    password passwd pwd pass passphrase passcode secret token api_?key (access|private|secret|signing|encryption)_key
    session_(id|key) credential salt otp totp mfa pin cvv cvc (recovery|backup|verification|reset)_code ciec
    contrasena contrasenia clave$ clave_(de_)?(acceso|api|secreta|privada|usuario|hash) llave_(privada|api) secret[oa]
    credencial nip
"""
_PERSONAL = """
    e?mail e?mail_?address (tele|cell)?phone(number)? mobile tel fax whatsapp surname username nickname
    (first|last|middle|full|given|family|maiden|user|customer|client|contact|holder|recipient|employee|driver)_?name
    address addr street zip(_?code)? post(al)?_?code birth(day|date)? dob gender sex ssn social_security passport
    (tax|national)_?id licen[cs]e_(number|plate) ip latitude longitude lat lng lon salary
    iban (card|account)_?(number|no) credit_?card
    correo telefono celular movil apellido nombre_(completo|(de_|del_)?(pila|cliente|contacto|usuario|titular))
    direccion domicilio calle colonia codigo_postal cp nacimiento genero sexo rfc curp nss ine dni nif cedula pasaporte
    latitud longitud salario sueldo clabe tarjeta (numero|num|no)_(de_)?cuenta cuenta_bancaria
"""
_PEOPLE = """
    user customer client person people contact employee staff driver courier member patient lead
    usuario cliente persona contacto empleado repartidor conductor socio paciente
"""
# Those of the last two must match all of a name.
_CHANGED = r"""
    (date_|time_)?(last_?)?(updated?|modified|modification|changed?)(_?(at|on|date|time|ts|timestamp|utc))?
    ((fecha|fec|f)_(de_)?)?(ultima_)?(actualizacion|modificacion) (actualizad|modificad)[oa](_(en|el|at))?
"""
_CREATED = r"""
    (date_|time_)?(created?|creation|inserted)(_?(at|on|date|time|ts|timestamp|utc))?
    ((fecha|fec|f)_(de_)?)?creacion fecha_(de_)?(alta|registro) cread[oa](_(en|el|at))?
"""


def plain_name(name: str) -> str:
    """The name in a-z, 0-9 and single underscores. "Año de Alta" and añoDeAlta both give ano_de_alta.

    It may be empty.
    """
    letters = "".join(
        character for character in unicodedata.normalize("NFKD", name) if not unicodedata.combining(character)
    )
    return "_".join(re.findall("[a-z0-9]+", re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", letters).lower()))


def first_free(is_taken: Callable[[str], bool], *names: str) -> str:
    """The first of the names that is not taken. If all are taken, it is the last one with a number after it."""
    return next(name for name in chain(names, (f"{names[-1]}_{n}" for n in count(2))) if not is_taken(name))


def suggests_a_secret(column: str) -> bool:
    return _has_word(_SECRET, column)


def suggests_personal_data(table: str, column: str) -> bool:
    """Whether the column's name suggests personal data. A bare `name` counts only in a table of people."""
    return _has_word(_PERSONAL, column) or (_is_one_of("name nombres?", column) and _has_word(_PEOPLE, table))


def suggests_last_change(column: str) -> bool:
    return _is_one_of(_CHANGED, column)


def suggests_creation(column: str) -> bool:
    return _is_one_of(_CREATED, column)


def _has_word(patterns: str, name: str) -> bool:
    """Whether one of the patterns matches some whole words of the name, perhaps in the plural or with a number."""
    return bool(re.search(rf"(^|_)({'|'.join(patterns.split())})(e?s)?\d*(_|$)", plain_name(name)))


def _is_one_of(patterns: str, name: str) -> bool:
    """Whether one of the patterns matches all of the name."""
    return bool(re.fullmatch("|".join(patterns.split()), plain_name(name)))
