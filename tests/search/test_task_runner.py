import threading
from functools import partial

import pytest

from gpkit.search.task_runner import Priority, Task, TaskRunner


@pytest.mark.parametrize("thread_count", [1, 2, 8])
def test_each_task_runs_once_and_no_thread_is_left(thread_count):
    runner, calls, threads = TaskRunner(thread_count), [], set(threading.enumerate())
    tasks = [Task(k, lambda k=k: calls.append(k) or k * k) for k in range(50)]
    runner.submit_tasks(tasks[20:], Priority.SPECULATIVE)
    runner.submit_tasks(tasks[:40], Priority.REQUIRED)
    assert [*map(runner.get_result, tasks)] == [k * k for k in range(50)]
    runner.close()
    assert sorted(calls) == [*range(50)] and set(threading.enumerate()) <= threads


def test_a_worker_takes_tasks_by_priority():
    runner, calls, release, done = TaskRunner(2), [], threading.Event(), threading.Event()
    runner.submit_tasks([Task("blocker", release.wait)], Priority.REQUIRED)
    for priority in reversed(Priority):
        runner.submit_tasks([Task(priority, partial(calls.append, priority))], priority)
    runner.submit_tasks([Task("last", done.set)], Priority.SPECULATIVE)
    release.set()
    assert done.wait(10) and calls == [*Priority]


def test_the_caller_works_while_it_waits():
    runner, started, release = TaskRunner(2), threading.Event(), threading.Event()
    blocked = Task("blocked", lambda: started.set() or release.wait(10))
    runner.submit_tasks([blocked, Task("releaser", release.set)], Priority.REQUIRED)
    assert started.wait(10) and runner.get_result(blocked)


def test_cancelled_and_late_tasks_do_not_run():
    runner, task = TaskRunner(), Task(0, partial(pytest.fail, "the task ran"))
    runner.submit_tasks([task, Task(1, int)], Priority.REQUIRED)
    runner.retain_tasks({1})
    assert runner.get_result(Task(1, int)) == 0
    runner.deadline = 0
    assert runner.get_result(task) is None


def test_an_error_in_a_worker_reaches_the_caller():
    runner, started = TaskRunner(2), threading.Event()
    task = Task(0, lambda: started.set() or 1 / 0)
    runner.submit_tasks([task], Priority.REQUIRED)
    assert started.wait(10)
    with pytest.raises(ZeroDivisionError):
        runner.get_result(task)
