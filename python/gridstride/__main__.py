from _gridstride_command import main

main()
