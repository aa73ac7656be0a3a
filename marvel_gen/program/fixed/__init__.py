"""From a Kernel in doubles to one in integers. It is not trusted: the gates prove the result."""
