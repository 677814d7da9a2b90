# yamllint disable
end-of-epoch: true
epoch: 25
rank:
- 0
- 0.3155
- -25
unixtime: 1798918723.73006
