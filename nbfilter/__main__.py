"""`python -m nbfilter`"""

from nbfilter.cli import main

if __name__ == "__main__":
    main()
