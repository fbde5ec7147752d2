class Allocator:
    least_bytes: int
    mapped_bytes: int
    failed_bytes: int
    error_number: int
    interruption: BaseException | None
    def __init__(self, folder: str, least_bytes: int) -> None: ...
    def capsule(self) -> object: ...

def set_handler(capsule: object) -> object: ...
