"""The tables that are worked when none is given. All but the first are synthetic."""

# Quinlan (1986)
TENNIS = """outlook,temperature,humidity,wind,play
sunny,hot,high,weak,no
sunny,hot,high,strong,no
overcast,hot,high,weak,yes
rain,mild,high,weak,yes
rain,cool,normal,weak,yes
rain,cool,normal,strong,no
overcast,cool,normal,strong,yes
sunny,mild,high,weak,no
sunny,cool,normal,weak,yes
rain,mild,normal,weak,yes
sunny,mild,normal,strong,yes
overcast,mild,high,strong,yes
overcast,hot,normal,weak,yes
rain,mild,high,strong,no
sunny,cool,high,strong,?"""
POINTS = "point,x,y\nA,1,1\nB,2,1\nC,2,3\nD,5,4\nE,6,6\nF,8,5"
CLASSES = "x,y,class\n1,1,red\n2,1,red\n2,3,red\n5,4,blue\n6,6,blue\n8,5,blue\n4,2.5,?"
LINE = "hours,mark\n1,52\n2,58\n3,61\n4,70\n5,74\n6,?"
AND = "x1,x2,t\n1,1,1\n1,-1,-1\n-1,1,-1\n-1,-1,-1"
XOR = "x1,x2,t\n0,0,0\n0,1,1\n1,0,1\n1,1,0"
GENOMES = "chromosome\n01110\n10100\n00111\n11001"
