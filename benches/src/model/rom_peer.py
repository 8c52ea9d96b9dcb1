"""The peer's side of `model/create`, `model/query` and `model/words`: rom_peer.py PORT.

Each line of input, an action and a count, is answered with the number of records it made or found.
"""

import sys

import rom


class Person(rom.Model):
    name = rom.Text()
    email = rom.Text(required=True, unique=True)
    city = rom.Text(index=True, keygen=rom.IDENTITY)
    status = rom.Text(index=True, keygen=rom.IDENTITY)
    age = rom.Integer(index=True)
    score = rom.Float()
    joined = rom.Integer()
    note = rom.Text()


class Note(rom.Model):
    text = rom.Text(index=True, keygen=rom.FULL_TEXT)


def notes(count):
    for n in range(count):
        Note(text=f"maker{n % 29} part{n % 31} fails on floor{n % 1000}").save()
    return Note.query.count()


def search(count):
    found = 0
    for n in range(count):
        found += len(Note.query.filter(text=f"maker{n % 29}").filter(text=f"part{n % 31}").limit(0, 20).all())
    return found


def create(count):
    for n in range(count):
        Person(
            name=f"Person {n}",
            email=f"person{n}@example.com",
            city=f"city{n % 100}",
            status=("Active", "Idle", "Closed")[n % 3],
            age=18 + n // 300 * 37 % 60,
            score=n / 8,
            joined=1_700_000_000 + n,
            note="x" * 48,
        ).save()
    return Person.query.count()


def query(count):
    found = 0
    for n in range(count):
        found += len(Person.query.filter(city=f"city{n % 100}", status="Active", age=(25, 60)).all())
    return found


rom.util.set_connection_settings(host="127.0.0.1", port=int(sys.argv[1]))
# Without its session cache it reads every row from Redis, as the other side does, and keeps none.
rom.util.use_null_session()
for line in sys.stdin:
    action, count = line.split()
    print({"create": create, "query": query, "notes": notes, "search": search}[action](int(count)), flush=True)
