"""Makes random file calls below the current folder, and prints each outcome and then the tree."""
import ctypes, errno, os, random, stat, sys

libc = ctypes.CDLL(None, use_errno=True)
NAMES = [b"a", b"b", b"c", b"\xff\n", b"caf\xc3\xa9", b".", b"x" * 256]
FLAGS = [os.O_WRONLY, os.O_RDWR, os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW]


def path():
    parts = [random.choices(NAMES, [9, 9, 9, 2, 2, 2, 1])[0] for _ in range(random.choice([1, 1, 1, 2, 3]))]
    start = random.choices([b"", b"/proc/self/cwd/", os.getcwdb() + b"//", b"../here/"], [6, 1, 1, 1])[0]
    return start + b"/".join(parts) + random.choices([b"", b"/"], [9, 1])[0]


def opened(use):
    flags = os.O_NONBLOCK
    for flag in random.sample(FLAGS, 3):
        flags |= flag
    fd = os.open(path(), flags, mode())
    try:
        return use(fd)
    finally:
        os.close(fd)


def exchange():
    if libc.renameat2(-100, path(), -100, path(), random.choice([1, 2])) < 0:
        raise OSError(ctypes.get_errno(), "")


mode = lambda: 0o700 | random.randrange(0o100)
follows = lambda: random.random() < 0.5
CALLS = [
    lambda: opened(lambda fd: os.write(fd, b"text")),
    lambda: opened(lambda fd: (os.fchmod(fd, mode()), os.get_blocking(fd), os.get_inheritable(fd))),
    lambda: os.mkdir(path(), mode()),
    lambda: os.mkfifo(path(), mode()),
    lambda: os.symlink(random.choice(NAMES[:5]) + random.choice([b"", b"", b"/", b"/a"]), path()),
    lambda: os.link(path(), path(), src_dir_fd=here, follow_symlinks=follows()),
    lambda: os.unlink(path(), dir_fd=here),
    lambda: os.rmdir(path()),
    lambda: os.rename(path(), path()),
    exchange,
    lambda: os.chmod(path(), mode()),
    lambda: os.chown(path(), -1, os.getgid(), follow_symlinks=follows()),
    lambda: os.truncate(path(), random.randrange(9)),
    lambda: os.utime(path(), ns=(1, 2), follow_symlinks=follows()),
    lambda: os.setxattr(path(), "user.a", b"\0b", follow_symlinks=follows()),
    lambda: os.removexattr(path(), "user.a"),
    lambda: os.umask(random.choice([0, 0o22, 0o77])) and None,
]

for seed in range(int(sys.argv[1])):
    random.seed(seed)
    os.umask(0o22)
    os.makedirs(f"{seed}/here")
    os.chdir(f"{seed}/here")
    here = os.open(".", os.O_RDONLY)
    for step in range(150):
        index = random.randrange(len(CALLS))
        try:
            print(seed, step, index, CALLS[index]())
        except OSError as error:
            print(seed, step, index, errno.errorcode[error.errno])
    for folder, folders, files in sorted(os.walk(b".")):
        for name in sorted(folders + files):
            info = os.lstat(os.path.join(folder, name))
            size = stat.S_ISDIR(info.st_mode) or info.st_size
            print(folder, name, oct(info.st_mode), info.st_nlink, size, info.st_mtime_ns == 2)
    os.close(here)
    os.chdir("../..")
